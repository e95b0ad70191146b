package s3

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/storage"
	"tarn/internal/testenv"
	"tarn/internal/testenv/tarntest"
)

func TestALargeFileInALakeOnS3(t *testing.T) {
	const rows, header = 3 * 122_880, "id,time,a,b,c,d,e,f\n"
	database := testenv.Postgres(t)
	url, proxy := testenv.Bucket(t)
	s := tarntest.New(t)
	t.Setenv("TARN_CONFIG", s.Write(".yaml", "storage: "+url+"\ndatabase: "+database))
	csv, dice := []byte(header), rand.New(rand.NewPCG(1, 0))
	for n := range rows {
		csv = fmt.Appendf(csv, "%d,2024-05-01T%02d:00:00Z", n, n*24/rows)
		for range 6 {
			csv = fmt.Append(csv, ",", dice.Int64())
		}
		csv = append(csv, '\n')
	}
	s.Run("load", "t", s.Write(".csv", string(csv)), "--id", "id")
	shown := tarntest.Decode[struct{ Files, Bytes int64 }](t, s.Run("table", "show", "t").Out)
	require.EqualValues(t, 1, shown.Files)
	require.Greater(t, shown.Bytes, int64(16<<20), "S3 is read in pieces of half that")
	// fetched is how many times the table's size a command fetches into an empty cache.
	fetched := func(args ...string) float64 {
		require.NoError(t, os.RemoveAll(filepath.Join(s.Lake, "cache")))
		proxy.Take()
		s.Run(args...)
		share := float64(proxy.Take().Bytes) / float64(shown.Bytes)
		t.Logf("%s: %.2f", args[0], share)
		return share
	}
	answer := func(query string) [][]int {
		return tarntest.Decode[struct{ Rows [][]int }](t, s.Run("sql", query).Out).Rows
	}
	require.Less(t, fetched("verify"), 1.2)
	require.Less(t, fetched("table", "delete", "t", "--where", "id = '7'", "--yes"), 0.1)
	require.Less(t, fetched("load", "t", "--upsert", s.Write(".csv", header+"200000,2024-05-01T23:00:00Z,1,2,3,4,5,6\n")), 0.45)
	require.Equal(t, [][]int{{rows - 1, 6}}, answer("SELECT count(*), sum(f) FILTER (id IN ('7', '200000')) FROM t"))

	// The middle of the file is in the second of its three row groups, which has lost a row to the upsert.
	bucket, err := storage.OpenS3(t.Context(), url)
	require.NoError(t, err)
	entries, err := bucket.List("tables/t/data")
	require.NoError(t, err)
	name := entries[slices.IndexFunc(entries, func(e storage.Entry) bool { return e.Size == shown.Bytes })].Name
	content, err := storage.ReadFile(bucket, name)
	require.NoError(t, err)
	content[len(content)/2] ^= 1
	require.NoError(t, bucket.Remove(name))
	require.NoError(t, storage.WriteFile(bucket, name, content))
	require.NoError(t, os.RemoveAll(filepath.Join(s.Lake, "cache")))
	require.Contains(t, s.Try("sql", "SELECT max(hash(COLUMNS(*))) FROM t").Errors, filepath.Base(name))
	repair := s.Try("verify", "--repair", "--yes")
	require.Equal(t, 3, repair.Status, repair.Errors)
	type finding struct {
		File     string
		LostRows int `json:"lost_rows"`
		Repaired bool
	}
	require.Equal(t, []finding{{name, rows/3 - 1, true}}, tarntest.Decode[struct{ Findings []finding }](t, repair.Out).Findings)
	require.Equal(t, [][]int{{2 * rows / 3}}, answer("SELECT count(f) FROM t"))
	s.Run("verify")
}

func TestAnExpiredTokenStopsANodeThatKnowsItsStorage(t *testing.T) {
	w := newWorld(t)
	require.NoError(t, os.WriteFile(filepath.Join(w.dir, "tarn.yaml"), []byte("storage: s3://logs/lake"), 0o600))
	w.tarn(0, "key", "create", "--role", "write")
	w.intercept(func(out http.ResponseWriter, _ *http.Request) {
		http.Error(out, "<Error><Code>ExpiredToken</Code><Message>The provided token has expired.</Message></Error>", http.StatusBadRequest)
	})
	_, messages := w.tarn(1, "key", "list")
	require.Regexp(t, "storage: .*ExpiredToken.*AWS credentials", messages)
}
