package testenv

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

// Proxy passes requests on to a URL, with their signatures intact.
func Proxy(t *testing.T, target string) http.Handler {
	u, err := url.Parse(target)
	if err != nil {
		t.Fatal(err)
	}
	return httputil.NewSingleHostReverseProxy(u)
}

// Glue starts moto, points the test's environment at it, and returns its URL. Moto takes an update of any version of
// a table, so a front refuses a stale one as Glue does.
func Glue(t *testing.T) string {
	t.Helper()
	Need(t, "TARN_MOTO")
	s := startService(t, "moto", t.TempDir())
	s.awaitPort()
	moto := Proxy(t, s.url())
	var turn sync.Mutex
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		turn.Lock()
		defer turn.Unlock()
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if r.Header.Get("X-Amz-Target") == "AWSGlue.UpdateTable" && isStale(moto, r, body) {
			http.Error(w, `{"__type":"ConcurrentModificationException","Message":"Update table failed due to concurrent modifications."}`, http.StatusBadRequest)
			return
		}
		moto.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	UseAWS(t, "AWS_ENDPOINT_URL_GLUE", front.URL)
	return front.URL
}

func isStale(moto http.Handler, update *http.Request, body []byte) bool {
	var wanted struct {
		DatabaseName, VersionID string
		TableInput              struct{ Name string }
	}
	var current struct{ Table struct{ VersionID string } }
	_ = json.Unmarshal(body, &wanted) // else moto refuses it
	question := fmt.Sprintf(`{"DatabaseName":%q,"Name":%q}`, wanted.DatabaseName, wanted.TableInput.Name)
	get, answer := update.Clone(update.Context()), httptest.NewRecorder()
	get.Body, get.ContentLength = io.NopCloser(strings.NewReader(question)), int64(len(question))
	get.Header.Set("X-Amz-Target", "AWSGlue.GetTable")
	moto.ServeHTTP(answer, get)
	return json.Unmarshal(answer.Body.Bytes(), &current) == nil && wanted.VersionID != "" && wanted.VersionID != current.Table.VersionID
}

// The options of the catalog that SeaweedFS starts, and its bucket for lakes.
const (
	SeaweedOptions = "?prefix=catalog&sigv4=s3tables"
	SeaweedBucket  = "s3://lakes"
)

// SeaweedFS starts an S3 server with an Iceberg REST catalog, points the test's environment at the first, and returns the URL of the second.
func SeaweedFS(t *testing.T) string {
	t.Helper()
	Need(t, "TARN_WEED")
	s := startService(t, "seaweedfs", t.TempDir())
	UseAWS(t, "AWS_ENDPOINT_URL", s.url())
	t.Setenv("AWS_ENDPOINT_URL_S3", s.url())
	s.await(func() bool { return s.signed("s3", "/lakes", "") })
	s.await(func() bool { return s.signed("s3", "/lakes/ready", "once it has a volume") })
	s.await(func() bool { return s.signed("s3tables", "/buckets", `{"name":"catalog"}`) })
	host, port, _ := net.SplitHostPort(s.address)
	number, _ := strconv.Atoi(port)
	return "http://" + net.JoinHostPort(host, strconv.Itoa(number+1))
}

// signed reports whether a PUT has worked.
func (s *service) signed(name, path, body string) bool {
	request, _ := http.NewRequestWithContext(s.t.Context(), http.MethodPut, s.url()+path, strings.NewReader(body))
	sum := sha256.Sum256([]byte(body))
	request.Header.Set("X-Amz-Content-Sha256", hex.EncodeToString(sum[:]))
	keys := aws.Credentials{AccessKeyID: "dummy", SecretAccessKey: S3Secret}
	if err := v4.NewSigner().SignHTTP(request.Context(), keys, request, hex.EncodeToString(sum[:]), name, "us-east-1", time.Now()); err != nil {
		s.t.Fatal(err)
	}
	response, err := http.DefaultClient.Do(request)
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}

const seaweedPorts = 9

// freePorts finds the first address of some in a row, below those that the system gives to connections.
func freePorts(t *testing.T, count int) string {
	address := func(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }
	for range 100 {
		first, free := 20000+rand.N(10000), true
		for port := first; port < first+count && free; port++ {
			listener, err := net.Listen("tcp", address(port))
			free = err == nil && listener.Close() == nil
		}
		if free {
			return address(first)
		}
	}
	t.Fatalf("there are no %d free ports in a row", count)
	return ""
}
