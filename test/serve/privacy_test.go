package serve

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tarn/internal/app"
	"tarn/internal/derive"
	"tarn/internal/engine"
	"tarn/internal/erase"
	"tarn/internal/lake"
	"tarn/internal/sketch"
	"tarn/internal/testenv"
)

// The ids sort before all others, so that they are the bounds of their columns.
const (
	alice   = "aaa.alice@example.org"
	browser = "0a1b2c3d-0000-4000-8000-00000000beef"
)

func (s *site) input(name, content string) string {
	require.NoError(s, os.WriteFile(filepath.Join(s.dir, name), []byte(content), 0o600))
	return name
}

func (s *site) traces(needles ...string) []string {
	return testenv.Traces(s.T, filepath.Join(s.dir, "tarn-data"), needles...)
}

// requireTraces wants a trace in a file of each pattern.
func (s *site) requireTraces(found []string, patterns ...string) {
	s.Helper()
	for _, pattern := range patterns {
		require.True(s, slices.ContainsFunc(found, func(name string) bool {
			matched, _ := filepath.Match(pattern, name)
			return matched
		}), "nothing like %s in %v", pattern, found)
	}
}

// lenient runs a command that may set rows aside.
func (s *site) lenient(args ...string) string {
	s.Helper()
	out, err := s.command(args...).Output()
	if exit, ok := err.(*exec.ExitError); ok { //nolint:errorlint // Output does not wrap it
		require.Equal(s, 3, exit.ExitCode(), string(exit.Stderr))
	}
	return string(out)
}

func (s *site) rows(query string) string {
	s.Helper()
	return string(decode[struct{ Rows json.RawMessage }](s, s.tarn("sql", query)).Rows)
}

func sketchHash(id string) string {
	return string(binary.LittleEndian.AppendUint64(nil, sketch.Hash([]byte(id))))
}

// sampledUser is the first id of this form that the user sample takes.
func sampledUser() string {
	for i := 0; ; i++ {
		if id := fmt.Sprint("aab-sampled-", i); sketch.Hash([]byte(id)) < 1<<59 {
			return id
		}
	}
}

// sample gives a table the user sample that only a large one gets by itself.
func (s *site) sample(table string) {
	l, err := lake.Open(s.Context(), filepath.Join(s.dir, "tarn-data"))
	require.NoError(s, err)
	defer l.Close()
	eng := engine.New(l.ScratchDir())
	defer eng.Close()
	require.NoError(s, derive.BuildSample(s.Context(), l, eng, table))
}

func orders(days int, users ...string) string {
	var csv strings.Builder
	csv.WriteString("time,customer_id,item,referrer\n")
	for day := 1; day <= days; day++ {
		for i, user := range users {
			fmt.Fprintf(&csv, "2024-03-%02dT10:00:00Z,%s,item%d,https://shop.example/?by=%s\n", day, user, i%2, users[0])
		}
	}
	return csv.String()
}

func TestForgetLeavesNoTrace(t *testing.T) {
	s, sampled := newSite(t, ""), sampledUser()
	needles := []string{alice, browser, sampled, sketchHash(alice), sketchHash(browser), sketchHash(sampled)}
	s.input("orders.csv", orders(6, alice, sampled, "bob-00001", "carol-0001")+"never,"+alice+",item0,\n2024-03-01,"+sampled+"\nnever,bob-00001,item0,\n")
	s.lenient("load", "orders", "orders.csv", "--index", "item")
	s.tarn("sketch", "backfill", "orders")
	s.sample("orders")
	s.tarn("sketch", "keep", "orders", "--to", "2024-03-02", "--yes")
	s.tarn("load", "undone", s.input("undone.csv", orders(1, alice)))
	s.tarn("table", "undo", "undone")
	s.tarn("load", "deleted", s.input("deleted.csv", orders(1, "dave-0001", alice)))
	s.tarn("table", "delete", "deleted", "--where", "customer_id = '"+alice+"'", "--yes")
	s.tarn("load", "spend", s.input("spend.csv", "who,total\n"+alice+",5\nbob-00001,7\n"), "--time", "none")
	s.tarn("audience", "save", "her", "orders", `{where: "customer_id = '`+alice+`'", from: 2024-03-03}`)
	s.tarn("rollup", "create", "orders", "--by", "customer_id")
	s.tarn("apply", s.input("jobs.yaml", `jobs: {daily: {interval: day, into: daily,
  sql: "SELECT customer_id, count(*) AS n FROM orders WHERE time >= $start AND time < $end GROUP BY 1"}}`))
	s.tarn("job", "run", "daily", "--from", "2024-03-03", "--to", "2024-03-03")
	s.tarn("job", "disable", "daily")
	s.tarn("table", "create", "buyers", "--as", "SELECT customer_id AS buyer, count(*) AS n FROM orders GROUP BY 1")
	s.tarn("sql", "SELECT customer_id, count(*) FROM orders GROUP BY ALL")

	send := func(path, body string) { s.expect(http.StatusOK, s.write, path, body) }
	s.start()
	send("/v1/batch", fmt.Sprintf(`{"batch":[{"type":"track","event":"view","anonymousId":%q},{"type":"track","event":"view","userId":"bob-00001"},
		{"type":"identify","anonymousId":%[1]q,"userId":%q},{"type":"track","event":"invite","userId":"bob-00001","properties":{"to":[%[2]q]}}]}`, browser, alice))
	send("/v1/track", fmt.Sprintf(`{"event":"borrow","userId":"carol-0001","anonymousId":%q}`, browser))
	send("/v1/track", fmt.Sprintf("{\"event\":\"broken\xff\",\"userId\":%q", alice))
	s.await("", "SELECT count(*) FROM events", "[[5]]")
	s.stop()
	s.start()
	send("/v1/track", fmt.Sprintf(`{"event":"buy","userId":%q}`, alice)) // it is in the open segment, and in the archive's draft
	s.await("", "SELECT count(*) FROM events_identities", "[[1]]")
	s.requireTraces(s.traces(needles...), "stream/*", "archive/*/*/*.zst", "tarn.db*", "tables/orders/metadata/*.avro", "tables/orders/data/*",
		"tables/orders_rejects/data/*", "tables/orders_sketches/data/*", "tables/orders_sketches_kept/data/*", "tables/orders_user_sample/data/*",
		"tables/orders_rollup_*/data/*", "tables/daily/data/*", "tables/buyers/data/*", "tables/undone/data/*", "tables/deleted/data/*", "tables/spend/data/*", "tables/events_identities/data/*",
		"tables/events_rejects/data/*", "results/*")

	var traffic sync.WaitGroup
	sent, done := 0, make(chan struct{})
	traffic.Go(func() {
		for ; ; sent++ {
			select {
			case <-done:
				return
			case <-time.After(20 * time.Millisecond):
				status, answer := s.call(s.write, "/v1/track", message(fmt.Sprint(sent), "tick"))
				assert.Equal(t, http.StatusOK, status, answer)
				status, answer = s.call(s.read, "/api/sql", sql("SELECT count(DISTINCT person_id) FROM events"))
				assert.Equal(t, http.StatusOK, status, answer)
			}
		}
	})
	report := decode[erase.Report](t, s.tarn("forget", alice, sampled))
	require.Empty(t, s.traces(needles...))
	close(done)
	traffic.Wait()
	require.Equal(t, 1, report.LinkedIDs)
	require.Contains(t, report.Tables, erase.Tally{Table: "orders", Removed: 8, Edited: 8})
	require.Contains(t, report.SourceFiles, filepath.Join(s.dir, "orders.csv"))

	others := func() {
		s.await("", "SELECT count(*) FROM events WHERE event = 'tick'", fmt.Sprintf("[[%d]]", sent))
		s.await("", "SELECT event, person_id, anonymous_id, properties_to::TEXT FROM events WHERE event <> 'tick' ORDER BY 1",
			`[["borrow","carol-0001",null,null],["invite","bob-00001",null,"[\"[forgotten]\"]"],["view","bob-00001",null,null]]`)
	}
	others()
	require.Equal(t, `[["bob-00001",4],["carol-0001",4]]`, s.rows("SELECT customer_id, count(*) FROM orders GROUP BY 1 ORDER BY 1"))
	require.Equal(t, `[["never,bob-00001,item0,"]]`, s.rows("SELECT raw FROM orders_rejects"))
	require.Contains(t, s.tarn("audience", "size", "orders", "{to: 2024-03-02}"), `"estimate":2,`)

	send("/v1/track", fmt.Sprintf(`{"event":"again","userId":%q}`, alice))
	send("/v1/track", fmt.Sprintf(`{"event":"again","anonymousId":%q}`, browser))
	send("/v1/track", fmt.Sprintf(`{"event":"tick","userId":"bob-00001","properties":{"to":[%q]}}`, alice))
	sent++
	s.await("", "SELECT count(*) FROM events WHERE properties_to::TEXT LIKE '%[forgotten]%'", "[[2]]")
	s.eventually(func(c *assert.CollectT) {
		_, metrics := s.call(s.read, "/metrics", "")
		require.Contains(c, metrics, "tarn_archive_suppressed_total 2")
	})
	s.stop()
	s.tarn("table", "drop", "events", "--yes")
	s.tarn("replay", "--from", "2020-01-01", "--to", "2200-01-01")
	require.Contains(t, s.lenient("load", "again", "orders.csv"), `"suppressed":14`)
	require.Equal(t, `[["bob-00001"],["carol-0001"]]`, s.rows("SELECT DISTINCT customer_id FROM again ORDER BY 1"))
	for _, name := range s.traces(needles...) {
		require.Regexp(t, "^stream/", name) // what was sent since, until it is trimmed
	}
	s.start()
	others()
}

// killedForget leaves an erasure of alice half done.
func killedForget(t *testing.T) *site {
	s := newSite(t, "").start()
	s.expect(http.StatusOK, s.write, "/v1/identify", fmt.Sprintf(`{"anonymousId":%q,"userId":%q}`, browser, alice))
	s.await("", "SELECT count(*) FROM events_identities", "[[1]]")
	s.stop()
	s.tarn("load", "visits", s.input("visits.csv", "time,anonymous_id\n2024-03-01,"+browser+"\n2024-03-01,other\n"))

	// The command stops at the table whose turn is taken, after it has removed the links.
	turn := flock.New(filepath.Join(s.dir, "tarn-data", "locks", "visits.rewrites.turn"))
	require.NoError(t, turn.Lock())
	forget := s.command("forget", alice)
	require.NoError(t, forget.Start())
	s.eventually(func(c *assert.CollectT) { require.Equal(c, "[[0]]", s.rows("SELECT count(*) FROM events_identities")) })
	require.NoError(t, forget.Process.Kill())
	require.Error(t, forget.Wait())
	require.NoError(t, turn.Close())
	left := s.traces(alice, browser)
	s.requireTraces(left, "tables/visits/data/*")
	require.NotContains(t, strings.Join(left, " "), "tarn.db")
	return s
}

func TestAServerFinishesAKilledForget(t *testing.T) {
	s := killedForget(t).start()
	s.await("", "SELECT anonymous_id FROM visits", `[["other"]]`)
	require.Zero(t, decode[erase.Report](t, s.tarn("forget")).Users, "it waits for the server, which leaves nothing to do")
	require.Empty(t, s.traces(alice, browser, sketchHash(alice), sketchHash(browser)))
}

func TestForgetResumesAfterAKill(t *testing.T) {
	s := killedForget(t)
	require.Equal(t, 1, decode[erase.Report](t, s.tarn("forget")).LinkedIDs)
	require.Empty(t, s.traces(alice, browser, sketchHash(alice), sketchHash(browser)))
	require.Equal(t, `[["other"]]`, s.rows("SELECT anonymous_id FROM visits"))
	require.Zero(t, decode[erase.Report](t, s.tarn("forget")).Users)
}

func TestLiveEventsAreSuppressedAndAnonymized(t *testing.T) {
	hook := &receiver{}
	server := httptest.NewServer(hook)
	defer server.Close()
	s := newSite(t, "webhooks: {all: {url: "+server.URL+", headers: {X-Token: hush}}}").start()
	send := func(body string) { s.expect(http.StatusOK, s.write, "/v1/track", body) }
	event := `{"messageId":%q,"event":"buy","userId":%q,"context":{"ip":"203.0.113.77"},"properties":{"phone":"555-0199","to":[{"email":"eve@example.org"}]}}`
	send(fmt.Sprintf(event, "1", "olga-0001"))
	send(fmt.Sprintf(event, "2", "bob-00001"))
	s.await("", "SELECT count(*), min(context_ip) FROM events", `[[2,"203.0.113.0"]]`)
	require.Empty(t, s.traces("203.0.113.77"))

	tail, err := s.open(s.read, "/api/tail", "")
	require.NoError(t, err)
	defer tail.Body.Close()
	s.tarn("apply", s.input("rules.yaml", `tables: {events: {anonymize: {user_id: hash, properties.phone: drop, "properties.to[].email": hash}}}`))
	s.tarn("suppress", "olga-0001")
	send(fmt.Sprintf(event, "3", "olga-0001"))
	send(fmt.Sprintf(event, "4", "bob-00001"))
	send(`{"userId":"bob-00001","properties":{"phone":"555-0199"`)
	secrets := []string{"bob-00001", "555-0199", "eve@example.org"}
	requireClean := func(events []app.LiveEvent, want ...string) {
		require.Equal(t, want, ids(events))
		for _, e := range events {
			for _, secret := range secrets {
				require.NotContains(t, string(e.Event)+e.Raw, secret)
			}
		}
	}
	requireClean(s.firstEvent(tail.Body), "4")
	requireClean(decode[[]app.LiveEvent](t, s.tarn("tail", "--from", "start", "-n", "2")), "2", "4")
	requireClean(decode[[]app.LiveEvent](t, s.tarn("tail", "--from", "start", "--rejects", "-n", "1")), "")
	s.expect(http.StatusForbidden, s.read, "/api/tail?from=start", "")
	hook.Lock()
	hook.up = true // it has refused the first events since before the opt-out
	hook.Unlock()
	s.eventually(func(c *assert.CollectT) {
		hook.Lock()
		defer hook.Unlock()
		require.Len(c, hook.events, 2)
	})
	requireClean(hook.events, "2", "4")

	s.await(s.key("admin"), "SELECT count(*), count(DISTINCT person_id), count(DISTINCT properties_to), (SELECT count(*) FROM events_rejects) FROM events", "[[3,2,1,1]]")
	require.Contains(t, s.expect(http.StatusOK, s.read, "/metrics", ""), "tarn_ingest_suppressed_total 1")
	members := s.tarn("audience", "members", "events", "{}")
	require.Contains(t, members, strings.Trim(s.rows("SELECT user_id FROM events WHERE id = '4'"), "[]"))
	require.NotContains(t, members, strings.Trim(s.rows("SELECT user_id FROM events WHERE id = '1'"), "[]"))
	s.stop()
	for _, name := range s.traces(secrets...) {
		require.Regexp(t, "^(stream|archive)/", name)
	}
	require.NotContains(t, strings.Join(s.traces(`"id":"3"`), " "), "archive/")
	s.requireTraces(s.traces(`"id":"4"`), "archive/*/*/*")
}

func TestLiveEventsOfADerivedUserAreForgotten(t *testing.T) {
	s := newSite(t, "")
	s.tarn("apply", s.input("rules.yaml", `tables: {logins: {time: timestamp, user: who, anonymize: {ip: truncate_ip}, derive: {who: lower(login)}, check: [n > 0]}}`))
	key := s.key("write", "--table", "logins")
	send := func(id, login string, n int) {
		s.expect(http.StatusOK, key, "/v1/tables/logins", fmt.Sprintf(`{"id":%q,"timestamp":"2024-04-01T10:00:00Z","login":%q,"n":%d,"note":"secret-of-%[2]s"}`, id, login, n))
	}
	s.start()
	send("1", "Fay", 1)
	send("2", "Fay", -1)
	send("3", "Gus", 1)
	s.await("", "SELECT count(*) FROM logins", "[[2]]")
	s.stop()
	s.requireTraces(s.traces("secret-of-Fay"), "stream/*", "archive/*/*/*.zst", "tables/logins/data/*", "tables/logins_rejects/data/*")
	report := decode[erase.Report](s, s.tarn("forget", "fay", "--yes"))
	require.Equal(t, []int64{2, 2, 2}, []int64{report.Rows, report.Streamed, report.Archived})
	require.Empty(t, s.traces("secret-of-Fay"))

	s.start()
	send("4", "Fay", 1)
	send("5", "Fay", -1)
	send("6", "Gus", 1)
	require.Equal(t, []string{"3", "6"}, ids(decode[[]app.LiveEvent](t, s.tarn("tail", "--from", "start", "-n", "2"))))
	s.await("", "SELECT count(*), count(DISTINCT who) FROM logins", "[[2,1]]")
	s.stop()
	for _, name := range s.traces("secret-of-Fay") {
		require.Regexp(t, "^stream/", name)
	}
	s.requireTraces(s.traces(`"id":"6"`), "archive/*/*/*")
}

func TestRecordsOfAUserWhoIsLookedUpAreForgotten(t *testing.T) {
	s := newSite(t, "")
	s.tarn("load", "devices", s.input("devices.json", `[{"device":"d1","user_id":"fay"},{"device":"d2","user_id":"gus"}]`), "--time", "none")
	s.tarn("apply", s.input("rules.yaml", `tables: {logins: {time: timestamp, user: who, check: [n > 0], derive: {who: "(SELECT user_id FROM devices WHERE device = logins.dev)"}}}`))
	key := s.key("write", "--table", "logins")
	s.start()
	for _, sent := range []string{`"dev":"d1","n":1,"note":"secret-of-Fay"`, `"dev":"d1","n":-1,"note":"secret-of-Fay"`, `"dev":"d2","n":1`} {
		s.expect(http.StatusOK, key, "/v1/tables/logins", `{"timestamp":"2024-04-01T10:00:00Z",`+sent+`}`)
	}
	s.await("", "SELECT count(*) FROM logins", "[[2]]")
	s.stop()
	report := decode[erase.Report](s, s.tarn("forget", "fay", "--yes"))
	require.Equal(t, []int64{3, 2, 2}, []int64{report.Rows, report.Streamed, report.Archived})
	require.Contains(t, strings.Join(report.Unreached, "\n"), "logins looks its users up")
	require.Empty(t, s.traces("secret-of-Fay"))
}

func TestForgetEndsAQueryProcessThatIsNeverIdle(t *testing.T) {
	s := newSite(t, "query: {concurrency: 1}").start()
	s.track("1", "buy")
	s.await("", "SELECT count(*) FROM events", "[[1]]")
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", s.server.Process.Pid))
	var workers []string
	for _, list := range lists {
		children, _ := os.ReadFile(list) // its thread may have ended
		workers = append(workers, strings.Fields(string(children))...)
	}
	if lists == nil {
		t.Skip("this system does not list a process's children")
	}
	require.Len(t, workers, 1)
	ctx, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	for range 2 {
		clients.Go(func() {
			for ctx.Err() == nil {
				_, err := s.started[0].Call(t.Context(), s.read, "/api/sql", []byte(`{"sql":"SELECT sum(hash(range)) FROM range(5000000)","no_cache":true}`))
				assert.NoError(t, err)
			}
		})
	}
	s.tarn("forget", "user-1", "--yes")
	s.awaitEnd(workers[0])
}

func TestOnlyAnAdminOfTheWholeLakeForgets(t *testing.T) {
	s := newSite(t, "").start()
	s.track("1", "buy")
	s.track("2", "buy")
	s.await("", "SELECT count(*) FROM events", "[[2]]")
	admin := s.key("admin")
	for _, key := range []string{s.read, s.write} {
		s.expect(http.StatusForbidden, key, "/api/forget", `{"users":["user-1"]}`)
		s.expect(http.StatusForbidden, key, "/api/suppress", `{"ids":["user-1"]}`)
	}
	s.expect(http.StatusBadRequest, admin, "/api/forget", `{"users":[""]}`)
	require.Contains(t, s.expect(http.StatusOK, admin, "/api/forget", `{"users":["user-2"],"dry_run":true}`), `"rows_removed":1,`)
	require.Contains(t, s.expect(http.StatusOK, admin, "/api/forget", `{"users":["user-1"]}`), `"stream_events":1,`)
	s.await("", "SELECT user_id FROM events", `[["user-2"]]`)
	require.Contains(t, s.expect(http.StatusOK, admin, "/api/suppress", `{"ids":["user-3"]}`), `"opted_out":1,"forgotten":1`)
}
