package ingest_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"tarn/internal/collect"
	"tarn/internal/ingest"
	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/wrangle"
)

func (p *pipeline) tryApply(table, definition string) (*ingest.Applied, error) {
	d, err := schema.ParseDefinitions(fmt.Appendf(nil, "tables:\n  %s: %s", table, definition))
	require.NoError(p, err)
	return (&ingest.Applier{Lake: p.lake, Engine: p.engine}).Apply(p.Context(), d.Tables[0])
}

func (p *pipeline) apply(table, definition string) *ingest.Applied {
	applied, err := p.tryApply(table, definition)
	require.NoError(p, err)
	return applied
}

func (p *pipeline) retry(table string) ingest.Counts {
	retried, err := ingest.Retry(p.Context(), p.lake, p.engine, table, wrangle.Reading{})
	require.NoError(p, err)
	return retried.Counts
}

// dieAfter runs a command whose commits to a table fail after the first n, which leaves what a kill there would.
func (p *pipeline) dieAfter(n int64, table string, command func() error) {
	last := p.table(table).Sequence() + n
	_, err := p.lake.DB().ExecContext(p.Context(), fmt.Sprintf(`CREATE TABLE fuse AS SELECT %d AS spare;
		CREATE TRIGGER die BEFORE UPDATE ON iceberg_tables WHEN new.table_name = '%s' BEGIN
			SELECT raise(ABORT, 'killed') FROM fuse WHERE spare = 0; UPDATE fuse SET spare = spare - 1;
		END`, n, table))
	require.NoError(p, err)
	require.ErrorContains(p, command(), "killed")
	require.Equal(p, last, p.table(table).Sequence())
	_, err = p.lake.DB().ExecContext(p.Context(), "DROP TRIGGER die; DROP TABLE fuse")
	require.NoError(p, err)
}

func TestRulesHoldForLiveEvents(t *testing.T) {
	p := newPipeline(t)
	track := func(id, properties string) {
		p.send("track", "events", "web", fmt.Sprintf(`{"messageId":%q,"userId":"u","event":"buy","properties":{%s}}`, id, properties))
	}
	p.apply("events", `{columns: {properties.n: long}, check: [properties.bid >= 0, properties.rank > 0], derive: {cpm: properties_bid * 1000}}`)
	track("none", "")
	require.Equal(t, ingest.Counts{Rows: 1}, p.ingest().Counts)
	require.Equal(t, wrangle.TrackingDef().Roles, p.table("events").Def.Roles)

	track("good", `"bid":0.0015,"n":2`)
	track("bad", `"bid":-1,"n":2.5`)
	require.Equal(t, ingest.Counts{Rows: 1, Rejected: 1}, p.ingest().Counts)
	n, err := p.table("events").Def.Column("properties.n")
	require.NoError(t, err)
	require.Zero(t, n.Misfits, "a row that was set aside has been counted")

	// A column of text cannot be compared with 0. That costs the rows which have it, and stalls nothing.
	track("text", `"rank":"first"`)
	track("plain", `"bid":1`)
	require.Equal(t, ingest.Counts{Rows: 1, Rejected: 1}, p.ingest().Counts)
	p.forget()
	require.Zero(t, p.ingest().Counts)
	require.Equal(t, []string{"good|1.5|2", "none", "plain|1000.0"}, p.values("events", "concat_ws('|', id, cpm, properties_n)"))

	p.apply("events", `{derive: {cpm: properties_bid * 1000}}`)
	require.Equal(t, ingest.Counts{Rows: 2}, p.retry("events"))
	require.Contains(t, p.values("events", "concat_ws('|', id, app_id, cpm)"), "bad|web|-1000.0")
}

func TestRetryGivesLiveRowsTheirTimeAndApp(t *testing.T) {
	p := newPipeline(t)
	p.apply("logs", `{app: site, check: [n > 1]}`)
	p.send(collect.Rows, "logs", "web", `{"n":1} 5`)
	require.Equal(t, ingest.Counts{Rejected: 2}, p.ingest().Counts)
	p.apply("logs", `{app: site}`)
	require.Equal(t, ingest.Counts{Rows: 1, Rejected: 1}, p.retry("logs"))
	require.Equal(t, []string{"web|true"}, p.values("logs", "concat_ws('|', site, received_at > now() - INTERVAL 1 HOUR)"))
}

func TestRulesAreOneExpressionThatOnlyReads(t *testing.T) {
	p := newPipeline(t)
	p.load("a.csv", orderHeader+"2024-04-01,1,10\n", "")
	file := p.lake.Path("tmp/a.csv")
	for sql, want := range map[string]string{
		"n, n":                           "one SQL expression",
		"n FROM orders":                  "one SQL expression",
		"n) + (n":                        "syntax error",
		"n; SELECT 2":                    "only one SELECT",
		"sum(n)":                         "aggregate",
		"row_number() OVER ()":           "window",
		"unnest([1, 2])":                 "UNNEST",
		"nosuch(n)":                      "nosuch",
		"x + 1":                          `"x"`,
		"(SELECT max(n) FROM orders)":    "other tables",
		"(SELECT 1 FROM nowhere)":        "unknown table",
		"(SELECT 1 FROM '" + file + "')": "unknown table",
		"(SELECT 1 FROM read_csv('" + file + "'))": "cannot call read_csv",
		"(WITH c AS (SELECT 1) SELECT * FROM c)":   "without WITH",
	} {
		_, err := p.tryApply("orders", fmt.Sprintf("\n    derive:\n      x: %q", sql))
		require.ErrorContains(t, err, "line 4: derive x: ", sql)
		require.ErrorContains(t, err, want, sql)
	}
	for definition, want := range map[string]string{
		`{check: [n + 1]}`:                         "true or false",
		`{derive: {n: 1}}`:                         "values of its own",
		`{derive: {day: ts}, time: day}`:           "only the user and the id",
		`{columns: {ts: text}}`:                    "the time is always timestamp",
		`{user: n, app: n}`:                        "both",
		`{columns: {OrderID: text, orderid: int}}`: "declared twice",
		`{user: orderid, index: [n]}`:              "text or boolean",
	} {
		_, err := p.tryApply("orders", definition)
		require.ErrorContains(t, err, want, definition)
	}
	require.EqualValues(t, 1, p.table("orders").Sequence())
}

func TestDerivedTypes(t *testing.T) {
	p := newPipeline(t)
	definition := `{columns: {half: long}, derive: {twice: n * 2, half: n / 2, day: "ts::DATE", list: "list_transform([n], lambda x: x + 0)", who: "'u' || n", far: ts < current_date}, user: who}`
	p.apply("orders", definition)
	require.Equal(t, [3]int64{1, 0, 1}, p.load("a.csv", orderHeader+"2024-04-01,1,10\n2024-04-01,2,3\n", ""))
	require.Equal(t, []string{"derive half: the column is long, and cannot hold 1.5"}, p.values("orders_rejects", "reason"))
	require.Equal(t, []string{"20|5|2024-04-01|[10]|u10|true"}, p.values("orders", "concat_ws('|', twice, half, day, list, who, far)"))
	p.load("b.csv", orderHeader+"2024-04-01,3,0.5\n2024-04-01,4,2\n", "")
	require.Equal(t, []string{"20.0", "4.0"}, p.values("orders", "twice"))
	require.Empty(t, p.apply("orders", definition).Changes)
}

func TestMovesSurviveAKill(t *testing.T) {
	for _, cut := range []struct {
		table   string
		commits int64
	}{{"orders_rejects", 0}, {"orders", 0}, {"orders_rejects", 1}} {
		p := newPipeline(t)
		p.apply("orders", `{time: ts, check: [n > 0]}`)
		p.load("a.csv", "ts,shipped,n\n2024-04-01,2024-05-01,1\n2024-04-01,,2\n2024-04-01,2024-05-01,0\n2024-04-01,2024-05-01,0\nsoon,,9\n", "")
		p.apply("orders", `{}`)
		p.dieAfter(cut.commits, cut.table, func() error {
			_, err := ingest.Retry(t.Context(), p.lake, p.engine, "orders", wrangle.Reading{})
			return err
		})
		p.retry("orders")
		require.Equal(t, strings.Fields("0 0 1 2"), p.values("orders", "n"), cut)
		require.Equal(t, []string{"soon,,9"}, p.values("orders_rejects", "raw"), cut)

		p.dieAfter(cut.commits, cut.table, func() error {
			_, err := p.tryApply("orders", `{time: shipped}`)
			return err
		})
		p.apply("orders", `{time: shipped}`)
		require.Equal(t, strings.Fields("0 0 1"), p.values("orders", "n"), cut)
		require.EqualValues(t, 2, p.table("orders_rejects").Rows(), cut)
		p.apply("orders", `{time: ts}`)
		p.retry("orders")
		require.Equal(t, strings.Fields("0 0 1 2"), p.values("orders", "n"), cut)
	}
}

func TestRebuildBesideLiveEvents(t *testing.T) {
	p := newPipeline(t)
	p.track("web", "first")
	p.ingest()
	other, err := lake.Open(t.Context(), p.lake.Path("")) // as another process has it
	require.NoError(t, err)
	defer other.Close()
	const events = 6
	var server errgroup.Group
	server.Go(func() error {
		for i := range events {
			p.track("web", fmt.Sprint(i), "first")
			if err := ingest.NewLive(other, p.engine, p.stream).CatchUp(t.Context()); err != nil {
				return err
			}
		}
		return nil
	})
	for _, user := range []string{"id", "user_id", "id"} {
		require.NotZero(t, p.apply("events", "{user: "+user+"}").Rewritten)
	}
	require.NoError(t, server.Wait())
	p.forget()
	p.ingest()
	require.Equal(t, strings.Fields("0 1 2 3 4 5 first"), p.values("events", "id"))
	require.Len(t, slices.Compact(p.values("events", "_source")), events+1)
	scratch, err := os.ReadDir(p.lake.ScratchDir())
	require.NoError(t, err)
	require.Empty(t, scratch)
}
