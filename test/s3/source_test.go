package s3

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSource(t *testing.T) {
	w := newWorld(t)
	require.NoError(t, os.WriteFile(filepath.Join(w.dir, "sources.yaml"), []byte(`sources: {drop: {table: t, path: "s3://logs/{account}/{yyyy}/"}}`), 0o600))
	w.tarn(0, "apply", "sources.yaml")
	w.gives("drop,0,0,0,0,0,0,0", "source", "poll")

	// An object is finished once it is there.
	w.put(map[string]string{"a/2024/1.json": events(1, 2), "a/2024/2.json": events(1, 2), "a/2024/3.csv": "time,n\n2024-01-01,3", "a/2024/empty": ""})
	w.gives("drop,4,2,3,0,0,0,0", "source", "poll")
	w.requests()
	w.gives("drop,4,0,0,0,0,0,0", "source", "poll")
	_, gets := w.requests()
	require.Zero(t, gets)

	// An outage is nobody's fault, and a refusal is one object's.
	w.put(map[string]string{"b/2020/late.json": events(4, 4), "a/2024/3.csv": "time,n\n2024-01-01,3\n2024-01-01,5\n"})
	t.Setenv("AWS_MAX_ATTEMPTS", "1")
	w.intercept(func(out http.ResponseWriter, _ *http.Request) { out.WriteHeader(http.StatusServiceUnavailable) })
	w.fails("S3 is unavailable", "source", "poll")
	w.intercept(func(out http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "late.json") {
			out.WriteHeader(http.StatusForbidden)
		} else {
			w.minio.ServeHTTP(out, r)
		}
	})
	rows, messages := w.tarn(3, "source", "poll")
	require.Equal(t, "drop,5,1,1,0,0,0,1", rows)
	require.Contains(t, messages, "late.json: Forbidden")
	w.intercept(nil)
	w.tarn(0, "source", "poll", "--retry")
	w.gives("1a 2a 3a 4b 5a", "sql", "SELECT string_agg(n || account, ' ' ORDER BY n) FROM t")
}
