package flow_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/engine"
	"tarn/internal/ingest"
	"tarn/internal/jobs/flow"
	"tarn/internal/jobs/member"
	"tarn/internal/lake"
	"tarn/internal/query"
	"tarn/internal/schema"
	"tarn/internal/source"
	"tarn/internal/state"
)

// fixture is a real lake with a clock that moves only when it is told to.
type fixture struct {
	*testing.T
	flow.Env
	engine *engine.Engine
	dir    string
	clock  atomic.Int64
	feeds  []flow.Feed
	loads  int
}

func newFixture(t *testing.T, now string) *fixture {
	t.Parallel()
	l, err := lake.Create(t.Context(), t.TempDir())
	require.NoError(t, err)
	f := &fixture{T: t, engine: engine.NewBounded(l.ScratchDir(), 1<<30, 1), dir: t.TempDir()}
	f.Env = flow.Env{
		Lake: l, Now: func() time.Time { return time.Unix(0, f.clock.Load()) },
		Feeds: func(context.Context, string, time.Time) ([]flow.Feed, error) { return f.feeds, nil },
	}
	f.set(now)
	t.Cleanup(func() { require.NoError(t, errors.Join(f.engine.Close(), l.Close())) })
	return f
}

func (f *fixture) time(text string) time.Time {
	t, err := time.Parse(time.RFC3339, text)
	require.NoError(f, err)
	return t
}

func (f *fixture) set(now string)       { f.clock.Store(f.time(now).UnixNano()) }
func (f *fixture) pass(d time.Duration) { f.clock.Add(int64(d)) }

// load adds to the table events so many rows with n = 1, an hour apart.
func (f *fixture) load(first string, hours int, more ...string) {
	var text strings.Builder
	f.loads++
	for i := range hours {
		at := f.time(first).Add(time.Duration(i) * time.Hour).Format(time.RFC3339)
		fmt.Fprintf(&text, `{"time":%q,"n":1,"load":%d%s}`+"\n", at, f.loads, strings.Join(more, ""))
	}
	path := filepath.Join(f.dir, fmt.Sprint(f.loads, ".jsonl"))
	require.NoError(f, os.WriteFile(path, []byte(text.String()), 0o600))
	listing, err := source.Find(f.Context(), []string{path})
	require.NoError(f, err)
	_, err = ingest.Load(f.Context(), f.Lake, f.engine, ingest.Request{Table: "events", Files: listing.Files})
	require.NoError(f, err)
}

// apply takes the entries below "jobs". DIR stands for a folder of the test's.
func (f *fixture) apply(entries ...string) {
	text := strings.ReplaceAll("jobs:\n  "+strings.Join(entries, "\n  "), "DIR", f.dir)
	definitions, err := schema.ParseDefinitions([]byte(text))
	require.NoError(f, err)
	d := &flow.Definer{Env: f.Env, Engine: f.engine, Table: f.Lake.Find}
	changes, err := d.Plan(f.Context(), definitions.Jobs)
	require.NoError(f, err)
	require.NoError(f, flow.Store(f.Context(), f.Env, changes))
}

func (f *fixture) value(text string) (value string) {
	_, err := query.Use(f.Context(), f.Lake, f.engine, query.Request{SQL: text}, func(s *engine.Session, text string) error {
		return s.Query(f.Context(), text, func(rows *sql.Rows) error {
			rows.Next()
			return rows.Scan(&value)
		})
	})
	require.NoError(f, err)
	return value
}

func (f *fixture) table(name string) *lake.Table {
	t, err := f.Lake.Table(f.Context(), name)
	require.NoError(f, err)
	return t
}

// status is that of the interval that holds a time.
func (f *fixture) status(job, at string) flow.IntervalStatus {
	statuses, err := flow.Statuses(f.Context(), f.Env, f.engine, flow.Range{Job: job, From: at, To: at})
	require.NoError(f, err)
	return statuses[0].Intervals[0]
}

type node struct {
	*fixture
	*member.Member
	runner *flow.Runner
}

func (f *fixture) join(cores int) *node {
	m, _, err := member.Join(f.Context(), f.Lake, state.Node{Server: true, Cores: cores, Memory: 8 << 30, Commands: true})
	require.NoError(f, err)
	n := &node{f, m, flow.NewRunner(f.Env, m.Node)}
	n.runner.Environment = []string{"PATH=" + os.Getenv("PATH")}
	f.Cleanup(func() {
		m.Leave()
		require.NoError(f, n.runner.Close())
	})
	return n
}

// claim claims what is due, and does not work on it.
func (n *node) claim() (claims []*flow.Claim) {
	require.NoError(n, n.runner.Dispatch(n.Context(), func(c *flow.Claim) error {
		claims = append(claims, c)
		return nil
	}))
	return claims
}

// work does all that is due, and counts by job the intervals that ran, and were not only checked.
func (n *node) work() map[string]int {
	before := n.tokens()
	for claims := n.claim(); len(claims) > 0; claims = n.claim() {
		for _, c := range claims {
			n.runner.Work(n.Context(), c.Token)
		}
	}
	ran := map[string]int{}
	for attempt, job := range n.tokens() {
		if before[attempt] == "" {
			ran[job]++
		}
	}
	return ran
}

// tokens has the job of each interval's last real attempt.
func (f *fixture) tokens() map[string]string {
	jobs, err := f.Lake.DB().Jobs(f.Context())
	require.NoError(f, err)
	runs, err := f.Lake.DB().RunsAfter(f.Context(), 0)
	require.NoError(f, err)
	tokens := map[string]string{}
	for _, j := range jobs {
		for _, r := range runs {
			if r.JobID == j.ID && r.State == state.Done {
				tokens[r.Success.Token] = j.Definition.Name
			} else if r.JobID == j.ID {
				tokens[r.Token] = j.Definition.Name
			}
		}
	}
	return tokens
}

type ran = map[string]int
