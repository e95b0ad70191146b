package web_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func keyID(s *site, flags ...string) (id, token string) {
	var made struct{ ID, Key string }
	require.NoError(s.t, json.Unmarshal([]byte(s.tarn(append([]string{"key", "create"}, flags...)...)), &made))
	return made.ID, made.Key
}

func TestSessions(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	id, read := keyID(s, "--role", "read")

	t.Run("a stranger is sent to sign in", func(t *testing.T) {
		v := s.visitor(t, "")
		assert.Equal(t, "/sign-in?next=%2Fsql%3Fq%3Dx", v.get("/sql?q=x").Header.Get("Location"))
		assert.Equal(t, http.StatusUnauthorized, v.get("/sql/result?q=select+1", "Tarn-Wants", "part").Status)
		assert.Equal(t, http.StatusSeeOther, v.get("/sql", "Authorization", "Bearer "+s.admin).Status)
		for key, reason := range map[string]string{"tarn_read_WRONG": "unknown or revoked", s.key("--role", "write"): "write key"} {
			a := v.post("/sign-in", url.Values{"key": {key}})
			assert.Equal(t, http.StatusForbidden, a.Status)
			assert.Contains(t, a.Body, reason)
			assert.NotContains(t, a.Body, key)
			assert.Empty(t, a.Header.Get("Set-Cookie"))
		}
		assert.Equal(t, http.StatusForbidden, v.post("/sign-in?key="+read, nil).Status, "a key in an address")
	})

	t.Run("the cookie is no key, and no script or other site gets it", func(t *testing.T) {
		cookie := s.visitor(t, "").post("/sign-in", url.Values{"key": {read}}).Header.Get("Set-Cookie")
		assert.Regexp(t, `HttpOnly; SameSite=Lax$`, cookie)
		assert.NotContains(t, cookie, read)
		behindProxy := s.visitor(t, "").post("/sign-in", url.Values{"key": {read}}, "Origin", "https://tarn.test", "Sec-Fetch-Site", "same-origin")
		assert.Contains(t, strings.ToLower(behindProxy.Header.Get("Set-Cookie")), "secure")
		assert.Equal(t, http.StatusUnauthorized, s.visitor(t, read).get("/api/tables").Status, "the API takes no session")
	})

	t.Run("signing in leads only to this site", func(t *testing.T) {
		for next, want := range map[string]string{"/sql?q=1": "/sql?q=1", "//other.test": "/", `/\other.test`: "/", "/\t/other.test": "/", "https://other.test": "/"} {
			assert.Equal(t, want, s.visitor(t, "").post("/sign-in", url.Values{"key": {read}, "next": {next}}).Header.Get("Location"), next)
		}
	})

	t.Run("another site can only link", func(t *testing.T) {
		v, form := s.visitor(t, s.admin), url.Values{"id": {id}}
		assert.Equal(t, http.StatusForbidden, v.post("/pipeline/keys/revoke", form, "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document").Status)
		assert.Equal(t, http.StatusForbidden, v.post("/pipeline/keys/revoke", form, "Origin", "http://other.test").Status)
		assert.Equal(t, http.StatusForbidden, v.get("/sql/result?q=select+1", "Sec-Fetch-Site", "same-site", "Sec-Fetch-Dest", "script").Status)
		page := v.get("/sql", "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document")
		assert.Equal(t, http.StatusOK, page.Status)
		assert.Contains(t, page.Header.Get("Content-Security-Policy"), "default-src 'none'")
		assert.NotContains(t, page.Header.Get("Content-Security-Policy"), "unsafe")
	})

	t.Run("a read key changes nothing", func(t *testing.T) {
		v := s.visitor(t, read)
		for _, path := range []string{"/pipeline/keys", "/pipeline/keys/revoke", "/pipeline/jobs/j/run", "/tables/t/rollups/drop"} {
			assert.Equal(t, http.StatusForbidden, v.post(path, url.Values{"role": {"admin"}, "id": {id}}).Status, path)
		}
		assert.Equal(t, http.StatusForbidden, v.get("/pipeline/keys").Status)
		assert.Contains(t, v.get("/sql/result?q="+url.QueryEscape("CREATE TABLE t AS SELECT 1")).Body, "did not run")
	})

	t.Run("a session holds on every node until it or its key ends", func(t *testing.T) {
		other := s.serve("--roles", "query")
		v := s.visitor(t, "")
		cookie, _, _ := strings.Cut(v.post("/sign-in", url.Values{"key": {read}}).Header.Get("Set-Cookie"), ";")
		copied := s.visitor(t, "")
		copied.url = other
		require.Equal(t, http.StatusOK, copied.get("/sql", "Cookie", cookie).Status)
		v.post("/sign-out", nil)
		assert.Equal(t, http.StatusSeeOther, copied.get("/sql", "Cookie", cookie).Status)

		v = s.visitor(t, read)
		require.Equal(t, http.StatusOK, v.get("/sql").Status)
		s.tarn("key", "revoke", id)
		assert.Equal(t, http.StatusSeeOther, v.get("/sql").Status)
	})

	assert.NotContains(t, s.log(), "tarn_read_")
	assert.NotContains(t, s.log(), s.admin)
}

// TestEveryPageKeepsToItsKey follows all links, so it also covers the pages that come later.
func TestEveryPageKeepsToItsKey(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var events strings.Builder
	for i := range 40 {
		at := time.Now().Add(-time.Duration(i) * time.Hour).UTC().Format(time.RFC3339)
		fmt.Fprintf(&events, `{"time":%q,"user_id":"u%d","app":"shop","event":%s,"plan":%[3]s,%[3]s:1,"price":%[2]d}`+"\n", at, i%7, quote(markup))
		fmt.Fprintf(&events, `{"time":%q,"user_id":"hiddenuser","app":"hiddenapp","event":"hiddenevent","plan":"hiddenplan","price":1,"hiddencolumn":"x","traits_hiddentrait":1}`+"\n", at)
	}
	s.load("events", events.String()+markup+" hiddenreject\n")
	s.load("secrets", `{"time":"2025-01-01T00:00:00Z","user_id":"secretuser","app":"hiddenapp","event":"secretevent"}`)
	starts := []string{"/"}
	for _, view := range []string{"", "chart", "explain"} {
		starts = append(starts, "/sql/result?"+url.Values{"q": {"SELECT event, count(*) AS " + `"<b id=injected>"` + " FROM events GROUP BY 1"}, "view": {view}}.Encode())
	}

	for name, c := range map[string]struct {
		key            string
		shown, unknown []string
	}{
		"admin":     {s.admin, []string{"hiddenevent", "secretevent", "hiddenreject"}, nil},
		"read":      {s.key("--role", "read"), []string{"hiddenevent", "secretevent"}, []string{"hiddenreject"}},
		"one table": {s.key("--role", "read", "--table", "events"), []string{"hiddenevent", "hiddencolumn"}, []string{"secret", "hiddenreject"}},
		"one app":   {s.key("--role", "read", "--app", "shop"), []string{"price"}, []string{"secret", "hiddenuser", "hiddenapp", "hiddenevent", "hiddenplan", "hiddencolumn", "hiddentrait", "hiddenreject"}},
	} {
		t.Run(name, func(t *testing.T) {
			var all strings.Builder
			for address, a := range s.visitor(t, c.key).crawl(starts...) {
				all.WriteString(a.Body)
				if !strings.HasPrefix(address, "/explore/values?") { // a script completes that address
					assert.Less(t, a.Status, 400, "%s: %s", address, regexp.MustCompile(`class="message">[^<]*|^[^<]+`).FindString(a.Body))
				}
				if strings.HasPrefix(address, "/sql/download?format=csv") { // SELECT * names all columns, as DESCRIBE does
					_, a.Body, _ = strings.Cut(a.Body, "\n")
				}
				for _, word := range append(c.unknown, c.key) {
					assert.False(t, strings.Contains(a.Body, word), "%s has %s", address, word)
				}
				if strings.HasPrefix(a.Header.Get("Content-Type"), "text/html") {
					assert.False(t, strings.Contains(a.Body, "<b id=injected>") || strings.Contains(a.Body, " style="), "%s has markup or a style", address)
				}
			}
			for _, word := range append(c.shown, "&lt;b id=injected&gt;") {
				assert.True(t, strings.Contains(all.String(), word), "no page has %s", word)
			}
		})
	}

	for _, c := range [][2]string{{"--app", "shop"}, {"--table", "events"}} {
		v := s.visitor(t, s.key("--role", "read", c[0], c[1]))
		for _, path := range []string{"/tables/secrets", "/tables/secrets/profile", "/tables/secrets/findings", "/tables/secrets/advice", "/tables/events/rejects",
			"/pipeline/health", "/pipeline/job-list", "/pipeline/tail/events?app=hiddenapp&table=secrets", "/pipeline/tail/events?after=start"} {
			assert.Equal(t, http.StatusForbidden, v.get(path).Status, "%s with %s", path, c[0])
		}
	}
}
