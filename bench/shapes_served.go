package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"tarn/bench/peer"
)

// A question is asked of a warm server and of a warm DuckDB. Where it has $os, it is warmed up with another system than
// it is timed with, since a page would remember its answer.
type question struct {
	operation string
	ask       func(a *asker, v *visitor, request string) (check func(peer.Rows) error, err error)
	request   string
	sql       string // the peer's, if it is not the request
}

const (
	users    = "SELECT count(DISTINCT user_id) FROM events WHERE "
	perUser  = "SELECT count(*) FROM (SELECT 1 FROM events WHERE event = 'purchase' GROUP BY user_id HAVING %s)"
	groupBy  = "SELECT context_country, event, count(*), sum(properties_duration_ms)::DOUBLE FROM events %s GROUP BY ROLLUP (1, 2) ORDER BY ALL"
	topLists = `SELECT count(*) FROM events WHERE context_os = '$os'
		GROUP BY GROUPING SETS ((), (day), (app_id), (event), (context_country)) ORDER BY 1 DESC LIMIT 1`
)

var questions = []question{
	{"audience: events", askSize, `{"event": ["search", "share"]}`, users + "event IN ('search', 'share')"},
	{"app and days", askSize, `{"app": "com.demo.app1", "from": "2025-01-01", "to": "2025-01-20"}`, users + "app_id = 'com.demo.app1' AND day BETWEEN '2025-01-01' AND '2025-01-20'"},
	{"attribute", askSize, `{"event": "search", "attrs": {"context_country": "US"}}`, users + "event = 'search' AND context_country = 'US'"},
	{"where", askSize, `{"event": "purchase", "where": "properties_revenue > 20"}`, users + "event = 'purchase' AND properties_revenue > 20"},
	{"count", askSize, `{"event": "purchase", "min_count": 2}`, fmt.Sprintf(perUser, "count(*) >= 2")},
	{"having", askSize, `{"event": "purchase", "having": "sum(properties_revenue) > 100"}`, fmt.Sprintf(perUser, "sum(properties_revenue) > 100")},
	{"sequence", askSize, `{"sequence": [{"event": "signup"}, {"event": "purchase"}], "within": "7d"}`, `SELECT count(DISTINCT b.user_id)
		FROM (FROM events WHERE event = 'signup') a JOIN (FROM events WHERE event = 'purchase') b
		ON a.user_id = b.user_id AND b.timestamp > a.timestamp AND epoch_us(b.timestamp) <= epoch_us(a.timestamp) + 604800000000`},
	{"members", askMembers, `{"event": "purchase"}`, "SELECT DISTINCT user_id FROM events WHERE event = 'purchase' ORDER BY 1"},
	{"SQL: a group-by", askSQL, fmt.Sprintf(groupBy, ""), ""},
	{"SQL: one day", askSQL, fmt.Sprintf(groupBy, "WHERE timestamp >= '2025-01-01' AND timestamp < '2025-01-02'"), fmt.Sprintf(groupBy, "WHERE day = '2025-01-01'")},
	{"page: Explore", askExplore, "/explore?table=events&range=all&measure=count&by=app_id&by=event&by=context_country&filter=context_os=$os", topLists},
	{"page: audience", askBuilder, `{"event": "search", "attrs": {"context_os": "$os"}}`, users + "event = 'search' AND context_os = '$os'"},
}

// versions are the texts that warm up, and those that are timed.
func versions(text string) (warming, timed []string) {
	first, then := strings.ReplaceAll(text, "$os", "android"), strings.ReplaceAll(text, "$os", "ios")
	if first != then {
		return []string{first, first}, []string{then}
	}
	return []string{text, text}, []string{text, text}
}

// settling is the time that a server gets to copy the columns that it has scanned into its memory.
func (r *race) settling() time.Duration {
	return 500*time.Millisecond + time.Duration(r.options.Rows)*1500*time.Nanosecond
}

func (r *race) questions() error {
	statements := []string{"SET parquet_metadata_cache = true", "CREATE VIEW events AS FROM " + r.peerEvents()}
	for _, q := range questions {
		warming, timed := versions(cmp.Or(q.sql, q.request))
		statements = slices.Concat(statements, warming, timed)
	}
	results, err := r.bench.bareDuckDB()(statements...)
	if err != nil {
		return err
	}
	return r.ask(func(a *asker) error {
		v, err := a.signIn()
		if err != nil {
			return err
		}
		// fastest checks each answer against the peer's.
		fastest := func(q question, requests []string, theirs []peer.Result) (our, their usage, err error) {
			our.wall, their.wall = time.Hour, time.Hour
			for i, request := range requests {
				start := time.Now()
				check, err := q.ask(a, v, request)
				if our.wall, their.wall = min(our.wall, time.Since(start)), min(their.wall, theirs[i].Elapsed); err == nil {
					err = check(theirs[i].Rows)
				}
				if err != nil {
					return our, their, fmt.Errorf("%s: %w", q.operation, err)
				}
			}
			return our, their, nil
		}
		timedResults, rest := make([][]peer.Result, len(questions)), results[2:]
		for i, q := range questions {
			warming, timed := versions(q.request)
			if _, _, err := fastest(q, warming, rest); err != nil {
				return err
			}
			timedResults[i], rest = rest[len(warming):], rest[len(warming)+len(timed):]
		}
		time.Sleep(r.settling())
		for i, q := range questions {
			_, timed := versions(q.request)
			ours, theirs, err := fastest(q, timed, timedResults[i])
			if err != nil {
				return err
			}
			r.note(q.operation, ours, theirs)
		}
		return nil
	}, "--roles", "query")
}

func (s audienceSize) checkRows(rows peer.Rows) error {
	truth, err := rows.Number()
	return cmp.Or(err, s.check(truth))
}

func askSize(a *asker, _ *visitor, definition string) (func(peer.Rows) error, error) {
	var parsed tree
	if err := json.Unmarshal([]byte(definition), &parsed); err != nil {
		return nil, err
	}
	size, _, err := a.size(parsed)
	return size.checkRows, err
}

func askMembers(a *asker, _ *visitor, definition string) (func(peer.Rows) error, error) {
	err := a.client.do(appendPost(nil, "/api/audience/members", a.read.Key, []byte(`{"table": "events", "audience": `+definition+"}")))
	return func(theirs peer.Rows) error {
		var ours peer.Rows
		for _, id := range slices.Sorted(slices.Values(strings.Fields(string(a.client.answer.Body()))[1:])) {
			ours = append(ours, []any{id})
		}
		return agree("DuckDB", ours, theirs)
	}, err
}

func askSQL(a *asker, _ *visitor, sql string) (func(peer.Rows) error, error) {
	answer, err := a.query(sql, false)
	return func(theirs peer.Rows) error { return agree("DuckDB", answer.Rows, theirs) }, err
}

func askExplore(_ *asker, v *visitor, path string) (func(peer.Rows) error, error) {
	page, err := v.get(path)
	return func(theirs peer.Rows) error {
		total, err := theirs.Number()
		if shown := shownCount.FindStringSubmatch(page); err == nil && (shown == nil || shown[1] != count(int(total))) {
			err = fmt.Errorf("the page does not show DuckDB's count, %g", total)
		}
		return err
	}, err
}

func askBuilder(_ *asker, v *visitor, definition string) (func(peer.Rows) error, error) {
	page, err := v.get("/audiences/edit?table=events&definition=" + url.QueryEscape(definition))
	return func(theirs peer.Rows) error {
		size, err := readSize(page)
		return cmp.Or(err, size.checkRows(theirs))
	}, err
}

// collect posts a tenth of the input, 100 rows at a time. Its peer is net/http with an fsync.
func (r *race) collect() error {
	input, err := os.Open(r.input)
	if err != nil {
		return err
	}
	defer input.Close()
	var bodies [][]byte
	for lines, n := bufio.NewScanner(input), 0; n < r.options.Rows/10 && lines.Scan(); n++ {
		if n%100 == 0 {
			bodies = append(bodies, nil)
		}
		bodies[n/100] = append(append(bodies[n/100], lines.Bytes()...), '\n')
	}
	l, err := r.bench.serveLake("--roles", "collect")
	if err != nil {
		return err
	}
	ours, err := l.postAll(l.write.Key, bodies)
	if err != nil {
		return err
	}
	if stored, err := countRequests(l.lake); err != nil || stored != len(bodies) {
		return cmp.Or(err, fmt.Errorf("%d requests were acknowledged, and the stream has %d", len(bodies), stored))
	}
	plain, err := r.bench.serve("bench/httppeer", filepath.Join(l.lake, "log"))
	if err != nil {
		return err
	}
	theirs, err := plain.postAll("none", bodies)
	r.note("collect", ours, theirs)
	return err
}

// postAll sends one body after another, and stops the server.
func (s *server) postAll(key string, bodies [][]byte) (_ usage, err error) {
	defer func() { err = errors.Join(err, s.stop()) }()
	c, err := s.dial()
	if err != nil {
		return usage{}, err
	}
	defer c.Close()
	start := time.Now()
	for i := 0; i < len(bodies) && err == nil; i++ {
		err = c.do(appendPost(nil, "/v1/tables/events", key, bodies[i]))
	}
	return usage{wall: time.Since(start)}, err
}
