package transfer

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/storage"
	"tarn/internal/testenv"
	"tarn/internal/testenv/tarntest"
)

func TestBackupWhileServing(t *testing.T) {
	t.Run("to a folder", func(t *testing.T) { backUpWhileServing(t, t.TempDir()) })
	t.Run("from PostgreSQL and S3 to S3", func(t *testing.T) {
		testenv.Long(t)
		bucket, _ := testenv.Bucket(t)
		backUpWhileServing(t, bucket+"/backups", "database: "+testenv.Postgres(t), "storage: "+bucket+"/lake")
	})
}

// The rows have no id, so only positions can keep them from counting twice. Each request has a reject too.
func backUpWhileServing(t *testing.T, backups string, settings ...string) {
	const senders = 4
	s := &site{Site: tarntest.New(t)}
	s.configure(settings...)
	s.Run("apply", s.Write(".yaml", `tables: {rows: {time: at, user: none, columns: {n: long, sender: long}, check: ["n >= 0"]}}`))
	key, server := s.Key("write", "--table", "rows"), s.Serve()
	var acknowledged [senders]atomic.Int64
	var traffic sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	defer traffic.Wait()
	defer stop()
	for sender := range senders {
		traffic.Go(func() {
			for n := int64(1); ctx.Err() == nil; n++ {
				body := fmt.Appendf(nil, `[{"at":"2024-04-01T00:00:00Z","sender":%d,"n":%d},{"at":"2024-04-01T00:00:00Z","sender":%[1]d,"n":-%d}]`, sender, n)
				if _, err := server.Call(ctx, key, "/v1/tables/rows", body); err != nil {
					return
				}
				acknowledged[sender].Store(n)
				if n%20 == 0 && sender == 0 { // which ends the stream's segment, as an erasure does
					_ = os.WriteFile(filepath.Join(s.Lake, "stream", "roll"), nil, 0o600)
				}
				time.Sleep(5 * time.Millisecond)
			}
		})
	}
	s.await("SELECT count(*) > 100 FROM rows", "[[true]]")
	before := make([][senders]int64, tarntest.Setting(t, "TARN_BACKUPS", 2))
	for i := range before {
		for sender := range senders {
			before[i][sender] = acknowledged[sender].Load()
		}
		s.Run("backup", fmt.Sprint(backups, "/", i))
	}
	s.refuse("holds a backup already", "backup", backups+"/0")
	stop()
	require.NoError(t, server.End(syscall.SIGTERM))
	require.NoError(t, os.RemoveAll(s.Lake))

	for i, sent := range before {
		restored := s.beside()
		restored.Run("restore", fmt.Sprint(backups, "/", i))
		restored.refuse("holds a lake already", "restore", fmt.Sprint(backups, "/", i))
		server := restored.Serve("--roles", "collect,ingest")
		_, err := server.Call(t.Context(), key, "/v1/tables/rows", []byte(`{"at":"2024-04-01T00:00:00Z","sender":-1,"n":0}`))
		require.NoError(t, err)
		restored.await("SELECT count(*) FROM rows WHERE sender = -1", "[[1]]")
		require.NoError(t, server.End(syscall.SIGTERM))
		require.NotContains(t, server.Log(), "WARN")
		restored.Run("replay", "--from", "2020-01-01", "--to", "2100-01-01", "--into", "archived", "--table", "rows")
		found := tarntest.Decode[[][4]int64](t, restored.sql(`SELECT count(*), count(DISTINCT n), max(n), (SELECT count(*) FROM archived a WHERE a.sender = r.sender)
			FROM rows r WHERE sender >= 0 GROUP BY sender ORDER BY sender`))
		require.Len(t, found, senders)
		var total int64
		for sender, f := range found {
			require.GreaterOrEqual(t, f[0], sent[sender])
			require.Equal(t, [3]int64{f[0], f[0], f[0]}, [3]int64(f[:3]), "each of 1 to N is there once")
			require.GreaterOrEqual(t, f[3], 2*f[0], "the archive has them, with the rows that the check refused")
			total += f[0]
		}
		require.Equal(t, fmt.Sprintf("[[%d,%[1]d]]", total), restored.sql("SELECT count(*), count(DISTINCT raw) FROM rows_rejects"))
	}
}

func TestABackupHasEverything(t *testing.T) {
	s := unpack(t, firstLake)
	backup, taken := filepath.Join(s.Dir, "backup"), t.TempDir()
	require.NoError(t, os.CopyFS(filepath.Join(taken, "archive"), os.DirFS("testdata")))
	s.refuse("holds other files already", "backup", taken)
	s.refuse("inside the lake", "backup", filepath.Join(s.Lake, "tables", "backup"))
	s.Run("backup", backup)
	require.NoError(t, os.RemoveAll(s.Lake))
	before := fingerprint(t, backup)
	require.NoError(t, os.Chmod(backup, 0o500))
	s.Run("restore", backup)
	require.NoError(t, os.Chmod(backup, 0o700))
	require.Equal(t, before, fingerprint(t, backup))
	require.NoError(t, os.RemoveAll(backup))
	s.requireWhole()
}

func TestNoNewLakeRemovesOthersFiles(t *testing.T) {
	s := &site{Site: tarntest.New(t)}
	input := s.Write(".csv", "time\n2024-04-01\n")
	s.Run("load", "t", input)
	for _, dir := range []string{"tmp", "ids", "cache", "results", "tables"} {
		taken := s.beside()
		mine := filepath.Join(taken.Lake, dir, "mine")
		require.NoError(t, os.MkdirAll(filepath.Dir(mine), 0o700))
		require.NoError(t, os.WriteFile(mine, nil, 0o600))
		s.refuse(mine, "backup", taken.Lake)
		taken.refuse(mine, "load", "t", input)
		require.FileExists(t, mine)
	}
	t.Run("on S3", func(t *testing.T) {
		url, _ := testenv.Bucket(t)
		bucket, err := storage.OpenS3(t.Context(), url)
		require.NoError(t, err)
		require.NoError(t, storage.WriteFile(bucket, "stream/mine", nil))
		s.refuse(url+"/stream/mine", "backup", url)
		require.True(t, storage.Asked(bucket, "stream/mine"))
	})
	require.NoError(t, os.Remove(filepath.Join(s.Lake, "tarn.db")))
	s.refuse("put its tarn.db back", "load", "other", input)
}
