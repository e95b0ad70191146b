package lake

import (
	"os"
	"path/filepath"
	"testing"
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
