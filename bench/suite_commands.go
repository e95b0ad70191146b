package main

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"math"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"time"

	"tarn/bench/peer"
	"tarn/internal/sample"
)

const (
	smallAudience = `{"event":"purchase","where":"properties_revenue > 20"}`
	smallQuery    = "SELECT event, count(*) FROM events GROUP BY 1 ORDER BY 1"
	smallView     = `{"table":"events","range":"all"}`
	// commandGoal is how much longer than opening DuckDB a small command may take.
	commandGoal = 100 * time.Millisecond
)

// smallCommands only read. A bar parts their arguments where one has spaces. The first few are reported by name.
var smallCommands = []string{
	"table list", "audience|size|events|--no-cache|" + smallAudience, "sql|--no-cache|" + smallQuery,
	"--version", "table show events", "table history events", "table profile events", "table advise events",
	"audience size events --no-cache {}", "audience members events {}", "audience list", "rollup list", "rollup tune --dry-run",
	"source list", "attribution list", "job list", "job status daily", "job logs daily", "alert list", "anomalies events",
	"key list", "status", "doctor", "verify --dry-run", "suppress", "forget nobody --dry-run",
}

const namedCommands = 3

// smallRoutes only read. Those with a body are posted.
var smallRoutes = [][2]string{
	{"/api/sql", `{"no_cache":true,"sql":"` + smallQuery + `"}`},
	{"/api/audience", `{"no_cache":true,"table":"events","audience":` + smallAudience + "}"},
	{"/api/audience/members", `{"table":"events","audience":{}}`}, {"/api/explore", smallView}, {"/api/anomalies", smallView},
	{"/api/tables/events/history"}, {"/api/attribution/list"}, {"/api/source/list"}, {"/api/key/list"},
	{"/api/tables"}, {"/api/tables/events"}, {"/api/tables/events/profile"}, {"/api/tables/events/advise"}, {"/api/doctor"}, {"/api/status"},
	{"/api/audience/list"}, {"/api/rollup/list"}, {"/api/explore/outline?table=events"}, {"/api/dashboard/list"}, {"/api/alert/list"},
	{"/api/job/list"}, {"/api/job/status?job=daily"}, {"/api/job/logs?job=daily"}, {"/api/openapi.json"}, {"/metrics"}, {"/healthz"},
	{"/explore?table=events"}, {"/explore/values?table=events&column=event"}, {"/anomalies?table=events"}, {"/dashboards"},
	{"/audiences"}, {"/audiences/list"}, {"/audiences/edit?name=buyers"}, {"/audiences/values?table=events&column=event"},
	{"/sql"}, {"/sql/result?q=" + url.QueryEscape(smallQuery)},
	{"/tables"}, {"/tables/events"}, {"/tables/events/layout"}, {"/tables/events/rollups"}, {"/tables/events/profile"},
	{"/tables/events/advice"}, {"/tables/events/findings"},
	{"/pipeline"}, {"/pipeline/health"}, {"/pipeline/tail"}, {"/pipeline/job-list"}, {"/pipeline/jobs/daily/grid"},
}

type namedTime struct {
	name    string
	elapsed time.Duration
}

// commandsSuite times what only reads, on a tiny lake, beside a process that opens DuckDB and does nothing.
func commandsSuite(b *bench) ([]figure, error) {
	t, err := b.tinyLake()
	if err != nil {
		return nil, err
	}
	repeats := b.runs * b.scaled(3)
	opening, err := shortest("opening DuckDB", 3*repeats, func() error {
		_, err := b.bareDuckDB()()
		return err
	})
	if err != nil {
		return nil, err
	}
	var commands []namedTime
	for _, line := range smallCommands {
		args := strings.Split(line, "|")
		if len(args) == 1 {
			args = strings.Fields(line)
		}
		timed, err := shortest("tarn "+strings.Join(args[:min(len(args), 3)], " "), repeats, func() error {
			_, err := t.tarn(nil, args...)
			if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 3 && args[0] == "doctor" { // tiny files are a finding
				return nil
			}
			return err
		})
		if commands = append(commands, timed); err != nil {
			return nil, err
		}
	}
	routes, err := t.timeRoutes(repeats)
	if err != nil {
		return nil, err
	}
	slowest := func(what string, all []namedTime) namedTime {
		worst := slices.MaxFunc(all, func(a, b namedTime) int { return cmp.Compare(a.elapsed, b.elapsed) })
		return namedTime{fmt.Sprintf("The slowest of %d %s: %s", len(all), what, worst.name), worst.elapsed}
	}
	var figures []figure
	for _, c := range append(commands[:namedCommands:namedCommands], slowest("commands", commands), slowest("routes and pages", routes)) {
		more := c.elapsed - opening.elapsed
		f := figure{name: c.name, tarn: duration(c.elapsed), peer: opening.name + " " + duration(opening.elapsed), ratio: duration(more) + " more"}
		figures = append(figures, f.aiming(float64(commandGoal.Milliseconds()), "at most %g ms more", more <= commandGoal))
	}
	return figures, nil
}

func shortest(name string, repeats int, do func() error) (namedTime, error) {
	best := namedTime{name, math.MaxInt64}
	for range repeats {
		start := time.Now()
		if err := do(); err != nil {
			return best, err
		}
		best.elapsed = min(best.elapsed, time.Since(start))
	}
	log.Printf("%s: %s", name, duration(best.elapsed))
	return best, nil
}

// tinyLake has a week of events and one of each kind of definition. Its answers are DuckDB's.
func (b *bench) tinyLake() (*table, error) {
	o := sample.Options{Rows: 1000, Days: 7}
	t, err := b.loadEvents(o)
	if err != nil {
		return nil, err
	}
	info, err := t.show()
	if err != nil {
		return nil, err
	}
	var size audienceSize
	if _, err := t.tarn(&size, "audience", "size", "events", smallAudience); err != nil {
		return nil, err
	}
	duck := b.duckDB("events", info.dataFolder())
	truth, err := duck.last(users + "event = 'purchase' AND properties_revenue > 20")
	err = cmp.Or(err, agree("DuckDB", peer.Rows{{size.Estimate}}, truth.Rows), t.agrees("DuckDB", duck, smallQuery),
		t.awaitClicks("target", 1), t.applyJobs("  daily: {interval: day, into: daily, sql: SELECT count(*) AS n FROM events}"))
	for _, args := range [][]string{
		{"job", "run", "daily", "--from", "2025-01-01", "--to", "2025-01-01"},
		{"audience", "save", "buyers", "events", smallAudience},
		{"rollup", "create", "events", "--by", "app_id"},
	} {
		if err == nil {
			_, err = t.tarn(nil, args...)
		}
	}
	return t, err
}

// timeRoutes starts with a request that starts a query process.
func (t *table) timeRoutes(repeats int) (routes []namedTime, err error) {
	err = t.ask(func(a *asker) error {
		if _, err := t.tarn(&a.read, "key", "create", "--role", "admin"); err != nil { // logs and the tail need one
			return err
		}
		v, err := a.signIn()
		if _, failure := a.query("SELECT 1", false); err != nil || failure != nil {
			return cmp.Or(err, failure)
		}
		for _, route := range smallRoutes {
			path, body := route[0], route[1]
			name, _, _ := strings.Cut(path, "?")
			timed, err := shortest(name, repeats, func() (err error) {
				switch {
				case body != "":
					return a.client.do(appendPost(nil, path, a.read.Key, []byte(body)))
				case strings.HasPrefix(path, "/api/") || path == "/metrics":
					return a.client.do(fmt.Appendf(nil, "GET %s HTTP/1.1\r\nHost: tarn\r\nAuthorization: Bearer %s\r\n\r\n", path, a.read.Key))
				}
				_, err = v.get(path)
				return err
			})
			if routes = append(routes, timed); err != nil {
				return fmt.Errorf("%s: %w", path, err)
			}
		}
		return nil
	}, "--roles", "query")
	return routes, err
}
