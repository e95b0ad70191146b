package advisor

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/engine"
	"tarn/internal/ingest"
	"tarn/internal/lake"
	"tarn/internal/lake/laketest"
	"tarn/internal/query"
	"tarn/internal/query/output"
	"tarn/internal/rollup"
	samples "tarn/internal/sample"
	"tarn/internal/schema"
	"tarn/internal/source"
)

// world is a lake with the table t, of auctions.
type world struct {
	*testing.T
	lake   *lake.Lake
	engine *engine.Engine
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newWorld(t *testing.T, o samples.Options) *world {
	l, eng := laketest.New(t)
	f := must(os.Create(filepath.Join(t.TempDir(), "rows")))
	require.NoError(t, samples.Auctions(f, o))
	require.NoError(t, f.Close())
	files := must(source.Find(t.Context(), []string{f.Name()})).Files
	must(ingest.Load(t.Context(), l, eng, ingest.Request{Table: "t", Files: files, Roles: schema.Roles{User: schema.NoColumn}}))
	return &world{t, l, eng}
}

type answer struct {
	Rows  json.RawMessage
	Stats query.Stats
}

func (w *world) ask(request query.Request) (a answer) {
	h := query.NewHistory(w.lake, w.engine)
	defer h.Flush()
	var out bytes.Buffer
	require.NoError(w, query.Run(w.Context(), w.lake, w.engine, request.With(h), must(output.New(output.JSON, &out, io.Discard))))
	require.NoError(w, json.Unmarshal(out.Bytes(), &a))
	return a
}

func (w *world) tune(after time.Duration, o Options) Report {
	report := must(Tune(w.Context(), w.lake, w.engine, "t", time.Now().Add(after), o))
	require.LessOrEqual(w, report.Bytes, report.Budget)
	return report
}

func (w *world) rollups() []rollup.Rollup { return must(rollup.List(w.Context(), w.lake, "t")) }

func (r Report) all(action Action) []Decision {
	return slices.DeleteFunc(slices.Clone(r.Decisions), func(d Decision) bool { return d.Action != action })
}

func TestRollupsComeAndGoWithTheirQueries(t *testing.T) {
	w := newWorld(t, samples.Options{Rows: 30_000, Days: 4, Apps: 3})
	require.Empty(t, w.tune(0, Options{}).Decisions)
	served := []query.Request{
		{SQL: "SELECT exchange, count(*) FILTER (WHERE bid > 0), max(bid) FROM t GROUP BY ALL ORDER BY ALL"},
		{SQL: "SELECT exchange, sum(latency_ms) FROM t WHERE app <> 'x' GROUP BY ALL ORDER BY ALL"},
		{SQL: "SELECT timestamp::date, os, count(*) FROM t GROUP BY ALL ORDER BY ALL", Timezone: "Asia/Kolkata"},
	}
	var scanned []answer
	for _, request := range served {
		scanned = append(scanned, w.ask(request))
	}
	w.ask(query.Request{SQL: "SELECT session_id, count(*) FROM t GROUP BY ALL ORDER BY 2 DESC LIMIT 1"})

	require.Empty(t, w.tune(0, Options{MinRuns: 2}).Decisions, "nothing was asked twice")
	require.NotEmpty(t, w.tune(0, Options{DryRun: true}).all(Built))
	require.Empty(t, w.rollups())

	report := w.tune(0, Options{})
	require.Len(t, w.rollups(), len(report.all(Built)))
	require.Less(t, len(report.all(Built)), len(served), "small ones are merged")
	require.Len(t, report.all(Skipped), 1)
	require.Contains(t, report.all(Skipped)[0].Definition.Dimensions, "session_id")
	for i, request := range served {
		got := w.ask(request)
		require.NotNil(t, got.Stats.Rollup, request.SQL)
		require.JSONEq(t, string(scanned[i].Rows), string(got.Rows))
		again := w.ask(request)
		require.Equal(t, []any{true, got.Stats.Rollup}, []any{again.Stats.Cached, again.Stats.Rollup})
	}

	report = w.tune(0, Options{})
	require.Empty(t, slices.Concat(report.all(Built), report.all(Retired)), "the same log changes nothing")
	var hits int64
	for _, d := range report.all(Kept) {
		hits += d.Hits
	}
	require.EqualValues(t, 2*len(served), hits)

	own := must(rollup.Create(t.Context(), w.lake, rollup.Definition{Table: "t", Dimensions: []string{"genre"}}, false))
	require.Empty(t, w.tune(DefaultIdle-time.Hour, Options{}).all(Retired))
	require.Len(t, w.tune(DefaultIdle+time.Hour, Options{}).all(Retired), len(report.all(Kept)))
	require.Len(t, w.rollups(), 1)
	require.Equal(t, own.Name, w.rollups()[0].Name)

	w.ask(query.Request{SQL: "SELECT genre, count(*) FROM t GROUP BY ALL"})
	require.NotEmpty(t, w.tune(0, Options{}).all(Built))
	for _, r := range w.rollups() {
		require.False(t, r.Automatic && slices.Contains(r.Dimensions, "genre"), "a person's rollup serves that")
	}
	require.NotEmpty(t, w.tune(0, Options{Budget: 1e-6}).all(Retired))
	require.Len(t, w.rollups(), 1)
}

func TestARollupThatTurnsOutTooLargeGoesAndStaysAway(t *testing.T) {
	w := newWorld(t, samples.Options{Rows: 30_000, Days: 4, Apps: 3})
	// Sums of reciprocals compress worse than the estimate allows for.
	w.ask(query.Request{SQL: "SELECT publisher, sum(pctr / pacing), sum(pcvr / pacing), sum(bid_floor / pacing) FROM t GROUP BY ALL"})
	estimate := w.tune(0, Options{DryRun: true}).all(Built)[0].Bytes
	tight := Options{Budget: float64(estimate+10) / float64(must(w.lake.Table(t.Context(), "t")).Bytes())}
	first := w.tune(0, tight).Decisions[0]
	require.Equal(t, Retired, first.Action)
	require.Contains(t, first.Reason, "too large")
	require.Empty(t, w.rollups())
	second := w.tune(0, tight).Decisions[0]
	require.Equal(t, []any{Skipped, first.Bytes}, []any{second.Action, second.Bytes})
}

func TestGroupsAreEstimatedFromAFewRows(t *testing.T) {
	const rows, drawn = 2_000_000, 20_000
	eng := engine.New(t.TempDir())
	defer eng.Close()
	for _, key := range []string{"h % 10", "h % 50000", "h % 1000000", "h", "floor(100000 * ((h % 1000003) / 1000003) ** 3)"} {
		var f frequencies
		var truth float64
		text := fmt.Sprintf(`WITH k AS (SELECT range AS i, hash(range) AS h, %s AS k FROM range(%d))
			SELECT sum(n)::DOUBLE, count(*), count(*) FILTER (n = 1), count(*) FILTER (n = 2), (SELECT count(DISTINCT k) FROM k)
			FROM (SELECT count(*) AS n FROM k WHERE i < %d GROUP BY k)`, key, rows, drawn)
		require.NoError(t, eng.Query(t.Context(), engine.Statement{SQL: text}, func(r *sql.Rows) error {
			r.Next()
			return r.Scan(&f.rows, &f.groups, &f.once, &f.twice, &truth)
		}))
		require.InEpsilon(t, truth, f.groupsAmong(rows), 0.5, key)
	}
}
