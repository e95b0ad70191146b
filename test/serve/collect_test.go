package serve

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tarn/internal/app"
)

func TestEventsReachSQLAndAudiences(t *testing.T) {
	s := newSite(t, "").start()
	admin := s.key("admin")
	s.expect(401, "", "/v1/track", message("0", "buy"))
	s.expect(401, "wrong", "/v1/track", message("0", "buy"))
	s.expect(401, admin, "/v1/track", message("0", "buy"))
	s.expect(403, s.write, "/v1/tables/mine", `{"a":1}`)
	s.expect(413, s.write, "/v1/track", message("0", strings.Repeat("x", 40_000)))
	s.expect(200, s.write, "/v1/track", `{"event": oops`)
	for _, id := range []string{"1", "2", "1"} {
		s.track(id, "buy")
	}
	s.track("3", "view")

	s.await("", "SELECT id, app_id, event FROM events ORDER BY id", `[["1","shop","buy"],["2","shop","buy"],["3","shop","view"]]`)
	s.await(admin, "SELECT raw FROM events_rejects", `[["{\"event\": oops"]]`)
	require.Contains(t, s.expect(200, s.read, "/api/audience", `{"table":"events","audience":{"event":"buy"}}`), `"estimate":2,`)
	require.Len(t, decode[[]any](t, s.expect(200, s.read, "/api/tables", "")), 1)
	require.Len(t, decode[[]any](t, s.expect(200, admin, "/api/tables", "")), 2)

	s.eventually(func(c *assert.CollectT) {
		status := decode[app.Status](c, s.tarn("status"))
		require.Len(c, status.Servers, 1)
		r := status.Servers[0]
		require.Equal(c, []int64{3, 1, 1, 1}, []int64{r.Ingest.Rows, r.Ingest.Duplicates, r.Collect.Refused["too_large"], status.Rejects["events"]})
	})
	require.NotContains(t, s.tarn("table", "list", "--all"), "_probe")
	require.Contains(t, s.tarn("sql", "SELECT DISTINCT event FROM _probe"), `[["probe"]]`)
	s.stop()
	require.Empty(t, decode[app.Status](t, s.tarn("status")).Servers)
}

func TestSIGTERMKeepsWhatWasAcknowledged(t *testing.T) {
	s := newSite(t, "").start()
	var clients sync.WaitGroup
	var next, acknowledged atomic.Int64
	for range 16 {
		clients.Go(func() {
			for {
				if status, _ := s.call(s.write, "/v1/track", message(fmt.Sprint(next.Add(1)), "buy")); status != http.StatusOK {
					return
				}
				acknowledged.Add(1)
			}
		})
	}
	s.eventually(func(c *assert.CollectT) { require.Greater(c, acknowledged.Load(), int64(500)) })
	s.stop()
	clients.Wait()
	require.Contains(t, s.tarn("sql", "SELECT count(*), count(DISTINCT id) FROM events"), fmt.Sprintf("[[%d,%[1]d]]", acknowledged.Load()))
}

func TestRolesCanBeSplitButNotShared(t *testing.T) {
	s := newSite(t, "").start("--roles", "collect")
	s.track("1", "buy")
	s.expect(503, s.read, "/api/sql", sql("SELECT 1"))
	require.Positive(t, decode[app.Status](t, s.tarn("status")).LakeLagSeconds)
	out, err := s.command("serve", "--listen", "127.0.0.1:0").CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(out), "another tarn serve has the role collect")

	s.start("--roles", "ingest,query")
	s.expect(503, s.write, "/v1/track", message("2", "buy"))
	s.await("", "SELECT id FROM events", `[["1"]]`)
}

func TestTLS(t *testing.T) {
	s := newSite(t, "tls: {cert: both.pem, key: both.pem}")
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	private, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...)
	require.NoError(t, os.WriteFile(filepath.Join(s.dir, "both.pem"), both, 0o600))
	roots := x509.NewCertPool()
	roots.AddCert(donor.Certificate())
	s.client.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}

	require.Contains(t, s.start().url, "https://")
	s.track("1", "buy")
	s.eventually(func(c *assert.CollectT) { // the probe's too
		_, metrics := s.call(s.read, "/metrics", "")
		require.Regexp(c, `tarn_collect_accepted_total [2-9]`, metrics)
	})
}

func TestAlertRulesNameOnlyMetricsThatExist(t *testing.T) {
	s := newSite(t, "webhooks: {none: {url: 'http://127.0.0.1:1', table: none}}").start()
	rules, err := os.ReadFile("../../deploy/alerts.yaml")
	require.NoError(t, err)
	selectors := regexp.MustCompile(`(tarn_\w+)(\{\w+="\w+"\})?`).FindAllStringSubmatch(string(rules), -1)
	require.NotEmpty(t, selectors)
	s.expect(200, s.read, "/api/tables", "")
	s.eventually(func(c *assert.CollectT) {
		_, metrics := s.call(s.read, "/metrics", "")
		for _, selector := range selectors {
			require.Regexp(c, `(?m)^`+regexp.QuoteMeta(selector[0])+`[ {]`, metrics)
		}
	})
}
