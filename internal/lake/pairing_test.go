package lake

import (
	"database/sql"
	"errors"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/storage"
	"tarn/internal/testenv"
)

func TestACopyThatTakesOverShutsTheOriginalOut(t *testing.T) {
	url, _ := testenv.Bucket(t)
	remote, dir, copied := With(Services{Storage: url}), t.TempDir(), filepath.Join(t.TempDir(), "copy")
	original, err := Create(t.Context(), dir, remote)
	require.NoError(t, err)
	defer original.Close()
	require.NoError(t, os.CopyFS(copied, os.DirFS(dir)))
	_, err = Open(t.Context(), copied, remote)
	require.ErrorContains(t, err, "is a copy")

	require.NoError(t, original.Bucket().Remove(ClaimName))
	successor, err := Open(t.Context(), copied, remote)
	require.NoError(t, err)
	defer successor.Close()
	name := fileName("t", dataDir, "of-the-successor.parquet")
	require.NoError(t, storage.WriteFile(successor.Store(), name, []byte("x")))
	for _, now := range []time.Time{time.Now(), time.Now().Add(24 * time.Hour)} {
		_, err = original.Sweep(t.Context(), now)
		require.ErrorContains(t, err, "another database")
	}
	require.NoError(t, successor.exists(t.Context(), name))
	_, err = Open(t.Context(), dir, remote)
	require.ErrorContains(t, err, "another database")

	// Without the claim, the files still keep a new lake away.
	require.NoError(t, original.Bucket().Remove(ClaimName))
	_, err = Create(t.Context(), t.TempDir(), remote)
	require.ErrorContains(t, err, "belong to no lake")
}

func TestACopyOfPostgreSQLIsToldFromItsOriginal(t *testing.T) {
	database := testenv.Postgres(t)
	url, _ := testenv.Bucket(t)
	in := func(name string) Option {
		return With(Services{Storage: url, Database: strings.Replace(database, "/postgres?", "/"+name+"?", 1)})
	}
	admin, err := sql.Open("pgx", database)
	require.NoError(t, err)
	defer admin.Close()
	_, err = admin.Exec("CREATE DATABASE original")
	require.NoError(t, err)
	node := t.TempDir()
	l, err := Create(t.Context(), node, in("original"))
	require.NoError(t, err)
	run := path.Join(idsDir, "t", "of-a-lost-commit")
	require.NoError(t, errors.Join(storage.WriteFile(l.disk, run, nil), l.Close()))
	_, err = admin.Exec("CREATE DATABASE copied TEMPLATE original")
	require.NoError(t, err)
	_, err = Open(t.Context(), node, in("copied"))
	require.ErrorContains(t, err, "is a copy")

	require.NoError(t, l.Bucket().Remove(ClaimName))
	for _, dir := range []string{t.TempDir(), node} {
		successor, err := Open(t.Context(), dir, in("copied"))
		require.NoError(t, err)
		require.NoError(t, successor.Close())
	}
	require.NoFileExists(t, filepath.Join(node, run))
	_, err = Open(t.Context(), node, in("original"))
	require.ErrorContains(t, err, "another database")

	// A node that joins would empty the cache of somebody else.
	taken := t.TempDir()
	require.NoError(t, os.CopyFS(filepath.Join(taken, cacheDir), fstest.MapFS{"mine": {}}))
	_, err = Open(t.Context(), taken, in("copied"))
	require.ErrorContains(t, err, "holds other files already")
}
