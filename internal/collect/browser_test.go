package collect

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestABrowserOptsOutOnlyItself(t *testing.T) {
	var list sync.Map
	var failing atomic.Bool
	r := start(t, Options{Browsers: &Browsers{
		Secret: []byte("secret"),
		OptedOut: func(_ context.Context, id string) (bool, error) {
			_, listed := list.Load(id)
			return listed, nil
		},
		OptOut: func(_ context.Context, ids ...string) error {
			if failing.Load() {
				return errors.New("down")
			}
			for _, id := range ids {
				list.Store(id, true)
			}
			return nil
		},
	}}, Server{})
	type browser struct {
		ID, Token string
		OptedOut  bool `json:"opted_out"`
		cookie    string
	}
	ask := func(line string, headers ...string) (b browser) {
		t.Helper()
		a := r.do(line, "", headers...)
		require.Equal(t, http.StatusOK, a.status, a.body)
		require.Equal(t, "no-store", a.header.Get("Cache-Control"))
		require.NoError(t, json.Unmarshal([]byte(a.body), &b))
		b.cookie = a.header.Get("Set-Cookie")
		return b
	}
	ann, bob := ask("GET /v1/id"), ask("GET /v1/id", "X-Forwarded-Proto", "https")
	require.NotEqual(t, ann.ID, bob.ID)
	require.Equal(t, "tarn_id="+ann.Token+"; max-age=34560000; path=/; HttpOnly; SameSite=Lax", ann.cookie)
	require.Contains(t, bob.cookie, "; secure")
	cookie := "tarn_id=" + ann.Token
	require.Equal(t, ann, ask("GET /v1/id", "Cookie", cookie, "Origin", "http://127.0.0.1:1"))
	require.Equal(t, ann.ID, ask("GET /v1/id", tokenHeader, ann.Token, "Sec-Fetch-Site", "cross-site").ID)
	require.NotEqual(t, ann.ID, ask("GET /v1/id?new", "Cookie", cookie).ID)
	require.Equal(t, browser{OptedOut: true}, ask("GET /v1/id", "Cookie", cookie, "Sec-GPC", "1"))

	for _, elsewhere := range [][]string{{"Sec-Fetch-Site", "cross-site"}, {"Origin", "https://other.test"}, {"Origin", "null"}, {"Origin", "http://127.1.0.1"}} {
		headers := append(elsewhere, "Cookie", cookie) //nolint:gocritic // each is used once
		seen := ask("GET /v1/id", headers...)
		require.NotEqual(t, ann.ID, seen.ID, "another site must not learn the id")
		require.Empty(t, seen.cookie, "nor replace it")
		require.Equal(t, http.StatusUnauthorized, r.do("POST /v1/opt-out", "", headers...).status)
	}
	_, signature, _ := strings.Cut(ann.Token, ".")
	for _, forged := range []string{bob.ID, bob.ID + ".", bob.ID + "." + signature, (&Browsers{Secret: []byte("other")}).token(bob.ID)} {
		require.NotEqual(t, bob.ID, ask("GET /v1/id", "Cookie", "tarn_id="+forged).ID)
		require.Equal(t, http.StatusForbidden, r.do("POST /v1/opt-out", "", tokenHeader, forged).status)
	}
	require.Equal(t, http.StatusUnauthorized, r.do("POST /v1/opt-out", `{"id":"`+bob.ID+`"}`).status)
	require.Equal(t, http.StatusForbidden, r.do("POST /v1/opt-out", `{"id":"`+bob.ID+`"}`, "Cookie", cookie).status)
	require.Equal(t, http.StatusMethodNotAllowed, r.do("GET /v1/opt-out", "", "Cookie", cookie).status)
	failing.Store(true)
	require.Equal(t, http.StatusServiceUnavailable, r.do("POST /v1/opt-out", "", "Cookie", cookie).status)
	failing.Store(false)
	for id := range list.Range {
		require.Fail(t, "opted out", id)
	}

	require.True(t, ask("POST /v1/opt-out", "Cookie", cookie, "Sec-GPC", "1").OptedOut)
	ann.OptedOut = true
	require.Equal(t, ann, ask("GET /v1/id?new", "Cookie", cookie), "a reset does not end an opt-out")
	require.False(t, ask("GET /v1/id", tokenHeader, bob.Token).OptedOut)
}

func TestTheTrackerIsCached(t *testing.T) {
	r := start(t, Options{}, Server{})
	a := r.do("GET /tarn.js", "")
	require.Equal(t, string(tracker), a.body)
	require.Equal(t, http.StatusNotModified, r.do("GET /tarn.js", "", "If-None-Match", a.header.Get("ETag")).status)
}
