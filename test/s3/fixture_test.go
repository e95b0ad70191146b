// Package s3 tests loads, sources and lakes against a real MinIO, behind a proxy that watches and breaks requests.
package s3

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"tarn/internal/testenv"
)

// world is a bucket named logs, and an empty folder to run tarn in.
type world struct {
	*testing.T
	dir    string
	client *s3.Client
	minio  http.Handler

	mu       sync.Mutex
	prefixes []string // of the lists that tarn has asked for
	gets     int
	onGet    http.HandlerFunc // stands in for MinIO, if set
}

func newWorld(t *testing.T) *world {
	server, err := url.Parse(testenv.MinIO(t))
	require.NoError(t, err)
	settings, err := config.LoadDefaultConfig(t.Context(), config.WithRegion("us-east-1"))
	require.NoError(t, err)
	w := &world{T: t, dir: t.TempDir(), minio: httputil.NewSingleHostReverseProxy(server)}
	w.client = s3.NewFromConfig(settings, func(o *s3.Options) { o.UsePathStyle = true })
	_, err = w.client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: new("logs")})
	require.NoError(t, err)
	proxy := httptest.NewServer(w)
	t.Cleanup(proxy.Close)
	t.Setenv("AWS_ENDPOINT_URL", proxy.URL)
	t.Setenv("AWS_ENDPOINT_URL_S3", "")
	return w
}

func (w *world) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	handler := w.minio
	w.mu.Lock()
	if query := r.URL.Query(); query.Has("list-type") {
		w.prefixes = append(w.prefixes, query.Get("prefix"))
	} else if r.Method == http.MethodGet {
		if w.gets++; w.onGet != nil {
			handler = w.onGet
		}
	}
	w.mu.Unlock()
	handler.ServeHTTP(out, r)
}

func (w *world) intercept(get http.HandlerFunc) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.onGet = get
}

// requests are those since the last call.
func (w *world) requests() (prefixes []string, gets int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	prefixes, gets, w.prefixes, w.gets = w.prefixes, w.gets, nil, 0
	return prefixes, gets
}

func (w *world) put(objects map[string]string) {
	var group errgroup.Group
	group.SetLimit(16)
	for key, content := range objects {
		group.Go(func() error {
			_, err := w.client.PutObject(w.Context(), &s3.PutObjectInput{Bucket: new("logs"), Key: &key, Body: strings.NewReader(content)})
			return err
		})
	}
	require.NoError(w, group.Wait())
}

// tarn returns the rows that a command prints, and its messages.
func (w *world) tarn(status int, args ...string) (rows, messages string) {
	w.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(w.Context(), testenv.Tarn(w.T), append(args, "--format", "csv")...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = w.dir, &stdout, &stderr
	_ = cmd.Run() // the status says it
	require.Equal(w, status, cmd.ProcessState.ExitCode(), stderr.String())
	require.NotContains(w, stdout.String()+stderr.String(), testenv.S3Secret)
	_, rows, _ = strings.Cut(strings.TrimSpace(stdout.String()), "\n")
	return rows, stderr.String()
}

func (w *world) gives(want string, args ...string) {
	w.Helper()
	rows, _ := w.tarn(0, args...)
	require.Equal(w, want, rows)
}

func (w *world) fails(want string, args ...string) {
	w.Helper()
	_, messages := w.tarn(1, args...)
	require.Contains(w, messages, want)
}
