package serve

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tarn/internal/app"
)

func ids(events []app.LiveEvent) (all []string) {
	for _, e := range events {
		var event struct{ ID string }
		_ = json.Unmarshal(e.Event, &event) // an empty id fails the comparison
		all = append(all, event.ID)
	}
	return all
}

// tail reads one server-sent event.
func (s *site) tail(key, query string, headers ...string) []app.LiveEvent {
	response, err := s.open(key, "/api/tail?"+query, "", headers...)
	require.NoError(s, err)
	defer response.Body.Close()
	return s.firstEvent(response.Body)
}

func (s *site) firstEvent(body io.Reader) (events []app.LiveEvent) {
	for lines := bufio.NewScanner(body); len(events) == 0 && lines.Scan(); {
		if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
			events = append(events, decode[app.LiveEvent](s, data))
		}
	}
	require.Len(s, events, 1)
	return events
}

func TestTailsFilterAndResume(t *testing.T) {
	s := newSite(t, "").start()
	s.track("1", "buy")
	brief := decode[key](t, s.tarn("key", "create", "--role", "read"))
	live, err := s.open(brief.Key, "/api/tail?event=buy", "")
	require.NoError(t, err)
	defer live.Body.Close()
	s.track("2", "view")
	s.track("3", "buy")
	s.track("4", "buy")
	first := s.firstEvent(live.Body)
	require.Equal(t, []string{"3"}, ids(first))
	s.tarn("key", "revoke", brief.ID)
	_, err = io.Copy(io.Discard, live.Body)
	require.NoError(t, err, "revoking the key ends its tail")

	require.Equal(t, []string{"4"}, ids(s.tail(s.read, "from=start", "Last-Event-ID", first[0].Position)))
	require.Equal(t, []string{"2"}, ids(s.tail(s.key("admin"), "from=start&where=properties.id=2")))
	require.Equal(t, []string{"1", "2", "3", "4"}, ids(decode[[]app.LiveEvent](t, s.tarn("tail", "--from", "start", "-n", "4"))))
	require.Equal(t, []string{"4"}, ids(decode[[]app.LiveEvent](t, s.tarn("tail", "events", "--from", first[0].Position, "-n", "1"))))

	open, err := s.open(s.read, "/api/tail", "")
	require.NoError(t, err)
	defer open.Body.Close()
	s.stop() // which an open tail does not hold up
}

// A receiver redirects until it is up.
type receiver struct {
	sync.Mutex
	up, followed bool
	refused      int
	got          []string
	events       []app.LiveEvent
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.Lock()
	defer r.Unlock()
	var body struct{ Events []app.LiveEvent }
	switch {
	case request.URL.Path == "/elsewhere":
		r.followed = true
	case !r.up || request.Header.Get("X-Token") != "hush" || json.NewDecoder(request.Body).Decode(&body) != nil:
		r.refused++
		http.Redirect(w, request, "/elsewhere", http.StatusTemporaryRedirect)
	default:
		r.got, r.events = append(r.got, ids(body.Events)...), append(r.events, body.Events...)
	}
}

func TestAWebhookCatchesUpFromTheArchive(t *testing.T) {
	r := &receiver{}
	hook := httptest.NewServer(r)
	t.Cleanup(hook.Close)
	s := newSite(t, "webhooks: {crm: {url: '"+hook.URL+"/hush', headers: {X-Token: hush}, events: [buy]}}").start()
	until := func(check func(c *assert.CollectT)) {
		s.eventually(func(c *assert.CollectT) {
			r.Lock()
			defer r.Unlock()
			check(c)
		})
	}
	s.track("1", "buy")
	s.track("2", "view")
	until(func(c *assert.CollectT) { require.GreaterOrEqual(c, r.refused, 2) })
	s.stop()

	// Each start begins a segment. Without the webhook, nothing reads the first one before it is trimmed.
	first, err := filepath.Glob(filepath.Join(s.dir, "tarn-data", "stream", "0*"))
	require.NoError(t, err)
	s.start("--config", os.DevNull).track("3", "buy")
	s.stop()
	s.start("--config", os.DevNull)
	s.eventually(func(c *assert.CollectT) { require.NoFileExists(c, first[0]) })
	s.stop()

	until(func(*assert.CollectT) { r.up = true })
	s.start()
	until(func(c *assert.CollectT) { require.Equal(c, []string{"1", "3"}, r.got) })
	s.track("4", "buy")
	until(func(c *assert.CollectT) { require.Len(c, r.got, 3) })
	s.stop()
	s.start().track("5", "buy")
	until(func(c *assert.CollectT) { require.Contains(c, r.got, "5") })
	require.Equal(t, []string{"1", "3", "4", "5"}, slices.Compact(r.got), "only the delivery under way may be repeated")
	require.False(t, r.followed)
	require.Contains(t, s.log(), "a webhook failed")
	require.NotContains(t, s.log()+s.tarn("status"), "hush")
}

func TestTheStreamWaitsForTheArchive(t *testing.T) {
	s := newSite(t, "")
	require.NoError(t, os.WriteFile(filepath.Join(s.dir, "tarn-data", "archive"), nil, 0o600)) // in the folder's way
	for _, id := range []string{"1", "2", "3"} {
		s.start().track(id, "buy")
		s.stop()
	}
	require.Contains(t, s.tarn("sql", "SELECT count(*) FROM events"), "[[3]]")
	require.NoError(t, os.Remove(filepath.Join(s.dir, "tarn-data", "archive")))
	require.Equal(t, []string{"1"}, ids(decode[[]app.LiveEvent](t, s.tarn("tail", "--from", "start", "-n", "1"))))
}
