package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

type alertMessage struct {
	Alert, Status, Text string
	Anomaly             struct {
		ID, Kind string
		From, To time.Time
		Causes   []struct{ Filters []string }
	}
}

// watched is a lake whose hours are loaded one by one, and a webhook that its alerts post to.
type watched struct {
	workplace
	url string

	mu       sync.Mutex
	down     bool
	messages []alertMessage
}

const culprit = "<!channel>"

var firstHour = time.Date(2025, 3, 3, 0, 0, 0, 0, time.UTC)

func newWatched(t *testing.T) *watched {
	w := &watched{workplace: workplace{t, t.TempDir()}}
	hook := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		w.mu.Lock()
		defer w.mu.Unlock()
		var m alertMessage
		if w.down || json.NewDecoder(r.Body).Decode(&m) != nil {
			out.WriteHeader(http.StatusBadGateway)
			return
		}
		w.messages = append(w.messages, m)
	}))
	t.Cleanup(hook.Close)
	w.url = hook.URL + "/secret-path"
	return w
}

func (w *watched) run(args ...string) (string, error) {
	out, err := w.command(args...).CombinedOutput()
	return string(out), err
}

func (w *watched) must(args ...string) string {
	out, err := w.run(args...)
	require.NoError(w, err, out)
	return out
}

func (w *watched) file(name, content string) string {
	require.NoError(w, os.WriteFile(filepath.Join(w.dir, name), []byte(content), 0o600))
	return name
}

// load adds the hours from first up to end. In those from dipFrom up to dipTo the culprit spends nothing in DE.
func (w *watched) load(first, end, dipFrom, dipTo int) {
	var text strings.Builder
	text.WriteString("timestamp,advertiser,country,spend\n")
	for hour := first; hour < end; hour++ {
		for _, cell := range []string{culprit + ",DE", culprit + ",US", "acme,DE", "acme,US"} {
			if cell != culprit+",DE" || hour < dipFrom || hour >= dipTo {
				fmt.Fprintf(&text, "%s,%s,%d\n", firstHour.Add(time.Duration(hour)*time.Hour).Format(time.RFC3339), cell, 100+hour%24*5+hour*7919%5)
			}
		}
	}
	w.must("load", "bids", w.file(fmt.Sprint(first, ".csv"), text.String()))
}

func (w *watched) taken() []alertMessage {
	w.mu.Lock()
	defer w.mu.Unlock()
	messages := w.messages
	w.messages = nil
	return messages
}

func (w *watched) setDown(down bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.down = down
}

func TestAnAlertSendsEachFindingOnceAndItsEnd(t *testing.T) {
	t.Parallel()
	const dip = 24*28 + 9
	w := newWatched(t)
	w.load(0, dip+1, dip-30, dip-28)
	w.must("apply", w.file("alerts.yaml", "alerts:\n  spend: {table: bids, measure: sum(spend), webhook: "+w.url+"}\n  rises: {table: bids, on: spike, webhook: "+w.url+"}"))
	require.Contains(t, w.must("anomalies", "bids", "--measure", "sum(spend)"), "advertiser <!channel> with country DE is all of the drop")
	w.must("alert", "check")
	require.Empty(t, w.taken(), "the earlier dip was over before the alert was made")

	w.load(dip+1, dip+2, dip+1, dip+4)
	w.must("alert", "check")
	require.Empty(t, w.taken(), "the newest hour may still be filling")

	w.load(dip+2, dip+3, dip+1, dip+4)
	w.setDown(true)
	out, err := w.run("alert", "check")
	require.Error(t, err)
	out += w.must("alert", "list")
	require.Contains(t, out, "failed: post to the webhook: the answer was status 502")
	require.NotContains(t, out, "secret-path")

	w.setDown(false)
	require.Contains(t, w.must("alert", "check"), ",1,firing")
	fired := w.taken()
	require.Len(t, fired, 1)
	require.Equal(t, "anomaly firing dip", fired[0].Alert+" "+fired[0].Status+" "+fired[0].Anomaly.Kind)
	require.Regexp(t, `^spend: Total spend: 2\d% below the usual since Mon Mar 31, 10:00 UTC; advertiser ‹!channel› with country DE is all of the drop$`, fired[0].Text)
	require.Len(t, fired[0].Anomaly.Causes[0].Filters, 2)

	w.load(dip+3, dip+5, dip+1, dip+4)
	w.must("apply", "alerts.yaml")
	w.must("alert", "check")
	require.Empty(t, w.taken(), "the dip only grew")

	w.load(dip+5, dip+8, 0, 0)
	w.must("alert", "check")
	ended := w.taken()
	require.Len(t, ended, 1)
	require.Equal(t, "resolved "+fired[0].Anomaly.ID, ended[0].Status+" "+ended[0].Anomaly.ID)
	require.Equal(t, 3*time.Hour, ended[0].Anomaly.To.Sub(ended[0].Anomaly.From))
	require.Regexp(t, `^dip,2025-03-31T10:00:00Z,2025-03-31T13:00:00Z,.*,resolved$`, w.row("alert", "list", "spend"))

	w.load(dip+8, dip+12, 0, 0)
	w.must("alert", "check")
	require.Empty(t, w.taken())
}

func TestAServerChecksAlertsAndPostsToTheUsualWebhook(t *testing.T) {
	t.Parallel()
	const dip = 24 * 21
	w := newWatched(t)
	w.load(0, dip+3, dip, dip+3)
	w.file("tarn.yaml", "alerts: {url: "+w.url+"}")
	w.must("apply", w.file("alerts.yaml", "alerts: {german: {table: bids, filter: country=DE}}"))
	server := w.command("serve", "--listen", "127.0.0.1:0")
	require.NoError(t, server.Start())
	defer func() { _, _ = server.Process.Kill(), server.Wait() }()
	var sent []alertMessage
	require.Eventually(t, func() bool { sent = w.taken(); return len(sent) > 0 }, 2*time.Minute, 50*time.Millisecond)
	require.Contains(t, sent[0].Text, "german: Bids, country=DE: 50% below the usual since")
}
