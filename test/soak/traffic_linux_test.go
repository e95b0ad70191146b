package soak

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	_ "github.com/mattn/go-sqlite3" // the lake's database
	"github.com/stretchr/testify/require"

	"tarn/internal/testenv/tarntest"
)

const definitions = `
tables:
  impressions: {time: timestamp, id: id, user: user_id}
  clicks: {time: timestamp, user: user_id}
attributions:
  clicked: {from: clicks, to: impressions, match: {impression_id: id}, window: 1d, set: {clicked_at: timestamp}}
jobs:
  spend:
    schedule: "* * * * *"
    sql: SELECT app, sum(bid) AS spend FROM impressions WHERE timestamp >= $start AND timestamp < $end GROUP BY app
    into: spend
`

type soak struct {
	*tarntest.Site
	server              *tarntest.Server
	browser             http.Client
	db                  *sql.DB
	track, click, admin string
	events, impressions atomic.Int64 // that were acknowledged
}

func start(t *testing.T) *soak {
	s := &soak{Site: tarntest.New(t)}
	s.Run("apply", s.Write(".yaml", definitions))
	require.NoError(t, s.load(0))
	s.Run("rollup", "create", "impressions", "--by", "app")
	s.track, s.click, s.admin = s.Key("write", "--app", "shop"), s.Key("write", "--table", "clicks"), s.Key("admin")
	s.server = s.Serve()
	require.NoError(t, s.send(0))
	s.requireAllStored()
	var err error
	s.browser.Jar, err = cookiejar.New(nil)
	require.NoError(t, err)
	require.NoError(t, readPage(s.browser.PostForm(s.server.URL+"/sign-in", url.Values{"key": {s.admin}})))
	s.db, err = sql.Open("sqlite3", filepath.Join(s.Lake, "tarn.db")+"?_busy_timeout=60000")
	require.NoError(t, err)
	t.Cleanup(func() { _ = s.db.Close() })
	return s
}

// A habit is what one client does again and again. It is told the number of the round.
type habit struct {
	name  string
	pause time.Duration
	do    func(round int) error
}

func (s *soak) habits() []habit {
	return []habit{
		{"events", time.Second / 2, s.send},
		{"identifies", 10 * time.Second, s.identify},
		{"clicks", 7 * time.Second, s.sendClick},
		{"loads", 20 * time.Second, s.load},
		{"SQL", 3 * time.Second, s.query},
		{"audiences", 4 * time.Second, s.size},
		{"looks", 2 * time.Second, s.browse},
		{"pages", 5 * time.Second, s.visit},
		{"tails", 3 * time.Second, func(int) error { return s.leave("/api/tail", nil, 2*time.Second) }},
		{"abandoned queries", 10 * time.Second, func(round int) error {
			return s.leave("/api/sql", question(fmt.Sprintf("SELECT sum(hash(range + %d)) FROM range(1000000000000)", round)), 50*time.Millisecond)
		}},
		{"unfinished requests", time.Second, s.hangUp},
	}
}

func (s *soak) keepUp(ctx context.Context, h habit) {
	for round := 1; ctx.Err() == nil; round++ {
		if err := h.do(round); err != nil {
			s.Errorf("%s, round %d: %v", h.name, round, err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(h.pause):
		}
	}
}

func (s *soak) call(key, path string, body []byte) error {
	_, err := s.server.Call(s.Context(), key, path, body)
	return err
}

func now() string { return time.Now().UTC().Format(time.RFC3339Nano) }

const people = 2000

// send also repeats a message of the round before, as a client that retries does.
func (s *soak) send(round int) error {
	const size = 10
	var batch []string
	for i := max(0, round*size-1); i < (round+1)*size; i++ {
		batch = append(batch, fmt.Sprintf(`{"type":"track","messageId":"m%d","anonymousId":"a%d","event":%q,"properties":{"plan":"p%d","price":%d}}`,
			i, rand.IntN(people), []string{"view", "search", "buy"}[i%3], i%4, i%97))
	}
	s.events.Add(size)
	return s.call(s.track, "/v1/batch", []byte(`{"batch":[`+strings.Join(batch, ",")+`]}`))
}

func (s *soak) identify(round int) error {
	s.events.Add(1)
	return s.call(s.track, "/v1/identify", fmt.Appendf(nil, `{"messageId":"i%d","anonymousId":"a%[1]d","userId":"u%[1]d"}`, round))
}

func (s *soak) sendClick(int) error {
	return s.call(s.click, "/v1/tables/clicks", fmt.Appendf(nil, `{"timestamp":%q,"user_id":"u%d","impression_id":"%d"}`,
		now(), rand.IntN(people), rand.Int64N(s.impressions.Load())))
}

func (s *soak) load(int) error {
	const size = 200
	rows := []byte("timestamp,id,user_id,app,bid\n")
	for i := range int64(size) {
		rows = fmt.Appendf(rows, "%s,%d,u%d,app%d,0.%d\n", now(), s.impressions.Load()+i, rand.IntN(people), i%5, 1+i)
	}
	if o := s.Try("load", "impressions", s.Write(".csv", string(rows))); o.Status != 0 {
		return errors.New(o.Errors)
	}
	s.impressions.Add(size)
	return nil
}

func question(text string) []byte {
	body, _ := json.Marshal(map[string]string{"sql": text})
	return body
}

// query never asks the same twice, so that a cache without a bound shows.
func (s *soak) query(round int) error {
	queries := []string{
		"SELECT event, count(DISTINCT person_id) FROM events WHERE properties_price < %d GROUP BY 1",
		"SELECT app, sum(bid) + %d FROM impressions GROUP BY 1",
		"SELECT * FROM impressions WHERE id = '%d'",
		"SELECT count(clicked_at) + %d FROM impressions",
		"SELECT no_such_column_%d FROM events",
	}
	text := fmt.Sprintf(queries[round%len(queries)], round)
	err := s.call(s.admin, "/api/sql", question(text))
	if refusal, ok := errors.AsType[*tarntest.StatusError](err); ok && refusal.Status == 400 && strings.Contains(text, "no_such") {
		return nil
	}
	return err
}

func (s *soak) size(round int) error {
	audiences := []string{
		`{"intersect":[{"event":"buy"},{"event":"view","attrs":{"properties_plan":"p%d"}}]}`,
		`{"event":"search","where":"properties_price < %d","min_count":2}`,
	}
	return s.call(s.admin, "/api/audience", fmt.Appendf(nil, `{"table":"events","audience":`+audiences[round%len(audiences)]+`}`, round))
}

func (s *soak) browse(round int) error {
	paths := []string{"/api/status", "/api/tables", "/api/tables/events", "/api/job/list", "/api/rollup/list", "/readyz", "/tarn.js"}
	return s.call(s.admin, paths[round%len(paths)], nil)
}

func (s *soak) visit(round int) error {
	paths := []string{
		"/pipeline/health", "/tables/events", "/explore?table=events", "/audiences", "/pipeline/job-list", "/tables", "/sql/result?q=SELECT+count(*)+FROM+clicks",
	}
	return readPage(s.browser.Get(s.server.URL + paths[round%len(paths)]))
}

func readPage(response *http.Response, err error) error {
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if at := response.Request.URL; response.StatusCode != http.StatusOK || at.Path == "/sign-in" {
		return fmt.Errorf("%s: %s", at, response.Status)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

// leave asks for what never ends, and goes away.
func (s *soak) leave(path string, body []byte, after time.Duration) error {
	ctx, cancel := context.WithTimeout(s.Context(), after)
	defer cancel()
	if _, err := s.server.Call(ctx, s.admin, path, body); ctx.Err() == nil {
		return fmt.Errorf("%s ended by itself: %w", path, err)
	}
	return nil
}

func (s *soak) hangUp(int) error {
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.server.URL, "http://"))
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(conn, "POST /v1/track HTTP/1.1\r\nHost: tarn\r\nAuthorization: Bearer %s\r\nContent-Length: 100\r\n\r\n{", s.track)
	return errors.Join(err, conn.Close())
}
