package s3

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/testenv"
)

// events are those numbered from first to last.
func events(first, last int) string {
	var text strings.Builder
	for n := first; n <= last; n++ {
		fmt.Fprintf(&text, `{"time":"2024-05-01T00:00:00Z","n":%d}`+"\n", n)
	}
	return text.String()
}

func TestPaths(t *testing.T) {
	w := newWorld(t)
	w.put(map[string]string{
		"aws/111/trail/2024/02/a b+c.json": events(1, 1), "aws/222/trail/2023/12/b.json": events(2, 2), "aws/111/digest/2024/02/c.json": events(4, 4),
		"aws/111/trail/2024/02/_SUCCESS": "x", "aws/111/trail/2024/02/README.md": "x", "aws/111/trail/2024/03/": "", "aws2/day=1/d.json": events(8, 8),
	})
	for i, c := range [][2]string{
		{"aws/222/trail/2023/12/b.json", "2"}, {"aws", "7"}, {"aws/", "7"}, {"", "15"}, {"aws*", "15"}, {"**/[ad]*.json", "9"}, {"aws/*/{trail,digest}/2024", "5"},
	} {
		table := fmt.Sprint("t", i)
		w.tarn(0, "load", table, "s3://logs/"+c[0])
		w.gives(c[1], "sql", "SELECT sum(n) FROM "+table)
	}

	w.requests()
	w.tarn(0, "load", "t", "s3://logs/aws/{account}/trail/{yyyy}/{mm}/")
	prefixes, _ := w.requests()
	require.ElementsMatch(t, []string{"aws/", "aws/111/trail", "aws/222/trail", "aws/111/trail/", "aws/222/trail/"}, prefixes)
	w.gives("111,2024,02,2024-05-01,s3://logs/aws/111/trail/2024/02/a b+c.json\n222,2023,12,2024-05-01,s3://logs/aws/222/trail/2023/12/b.json",
		"sql", "SELECT account, yyyy, mm, time::date, _source FROM t ORDER BY n")

	// The ETag tells what has changed, also where the size is the same.
	const object = "s3://logs/aws2/day=1/d.json"
	w.gives("u,1,0,0,0", "load", "u", object)
	w.requests()
	w.gives("u,0,0,0,1", "load", "u", "s3://logs/aws2")
	_, gets := w.requests()
	require.Zero(t, gets)
	w.put(map[string]string{"aws2/day=1/d.json": events(9, 9)})
	w.fails("was loaded before, with other content", "load", "u", object)
	w.tarn(0, "load", "u", object, "--replace")
	w.gives("9,1", "sql", "SELECT n, day FROM u")

	w.tarn(0, "sql", "SELECT time, n FROM t3", "--output", "out.parquet")
	parquet, err := os.ReadFile(filepath.Join(w.dir, "out.parquet"))
	require.NoError(t, err)
	w.put(map[string]string{"out.parquet": string(parquet)})
	w.gives("p,4,0,0,0", "load", "p", "s3://logs/*.parquet")

	w.fails("s3://logs/aw matches nothing", "load", "t", "s3://logs/aw")
	w.fails("there is no bucket s3://none", "load", "t", "s3://none/aws")
	w.fails("no credentials in the bucket's name", "load", "t", "s3://dummy:"+testenv.S3Secret+"@logs/aws")
	t.Setenv("AWS_SECRET_ACCESS_KEY", testenv.S3Secret+"-wrong")
	w.fails("SignatureDoesNotMatch", "load", "t", "s3://logs/aws")
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	w.fails("found no AWS credentials", "load", "t", "s3://logs/aws")
}

func TestManyObjectsArePagedAndFetchedSideBySide(t *testing.T) {
	w, objects := newWorld(t), map[string]string{}
	for n := 1; n <= 1100; n++ {
		objects[fmt.Sprintf("many/%04d.json", n)] = events(n, n)
	}
	w.put(objects)
	// No request is answered until sixteen wait.
	var waiting atomic.Int64
	enough := make(chan struct{})
	w.intercept(func(out http.ResponseWriter, r *http.Request) {
		if waiting.Add(1) == 16 {
			close(enough)
		}
		select {
		case <-enough:
			w.minio.ServeHTTP(out, r)
		case <-r.Context().Done():
		}
	})
	w.gives("t,1100,0,0,0", "load", "t", "s3://logs/many/")
	prefixes, gets := w.requests()
	require.Len(t, prefixes, 2)
	require.Equal(t, 1100, gets)
}

func TestBrokenDownloads(t *testing.T) {
	w := newWorld(t)
	const large = 100_000
	w.put(map[string]string{"a/large.json": events(1, large), "a/small.json": events(-20_000, -1)})
	// cut breaks each answer off after some bytes, and calls then.
	cut := func(limit func(r *http.Request) int, then func()) {
		w.intercept(func(out http.ResponseWriter, r *http.Request) {
			answer := httptest.NewRecorder()
			w.minio.ServeHTTP(answer, r)
			maps.Copy(out.Header(), answer.Header())
			out.WriteHeader(answer.Code)
			_, _ = out.Write(answer.Body.Next(limit(r))) // tarn reports what it misses
			then()
		})
	}

	var refusals atomic.Int64
	w.intercept(func(out http.ResponseWriter, r *http.Request) {
		if refusals.Add(1) == 1 {
			out.WriteHeader(http.StatusServiceUnavailable)
		} else {
			w.minio.ServeHTTP(out, r)
		}
	})
	w.gives("retried,100000,0,0,0", "load", "retried", "s3://logs/a/large.json")

	cut(func(*http.Request) int { return 300_001 }, func() {})
	w.gives("resumed,120000,0,0,0", "load", "resumed", "s3://logs/a")
	w.gives("120000", "sql", "SELECT count(DISTINCT n) FROM resumed")

	// What does arrive is whole lines, so only the length can tell.
	cut(func(r *http.Request) int {
		if r.Header.Get("Range") != "" {
			return 0
		}
		return len(events(1, 9))
	}, func() {})
	w.fails("the download broke off", "load", "t", "s3://logs/a/large.json")

	cut(func(*http.Request) int { return 1000 }, sync.OnceFunc(func() { w.put(map[string]string{"a/large.json": events(2, large)}) }))
	w.fails("it was changed or removed while it was being read", "load", "t", "s3://logs/a/large.json")
	w.tarn(1, "table", "show", "t")
}
