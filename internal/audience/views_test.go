package audience

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/query"
	"tarn/internal/query/output"
	"tarn/internal/state"
)

// brief writes all that a result holds besides its size on one line.
func brief(r Result) string {
	var text []string
	for _, n := range r.Nodes {
		text = append(text, fmt.Sprint(strings.Repeat(">", n.Depth), n.Node, "=", n.Estimate))
	}
	for _, p := range r.Breakdown {
		if p.Value == nil {
			p.Value = new("null")
		}
		text = append(text, fmt.Sprint(*p.Value, "=", p.Estimate))
	}
	for _, p := range r.History {
		text = append(text, fmt.Sprint(p.Day, "=", p.Estimate))
	}
	for _, c := range r.Retention {
		text = append(text, c.Period)
		for _, size := range c.Active {
			text = append(text, fmt.Sprint(size.Estimate))
		}
	}
	return strings.Join(text, " ")
}

func TestNodesBreakdownsAndGrids(t *testing.T) {
	w := newWorld(t, "")
	w.load(append(fewEvents(), event{at: firstDay.AddDate(0, 0, 4), user: "ann", name: "view"}))()
	const browsers = "{except: [{event: view}, {event: purchase}]}"
	for _, c := range []struct {
		definition string
		options    Options
		want       string
	}{
		{browsers, Options{Nodes: true}, "except=1 >{event: view}=2 >{event: purchase}=1"},
		{browsers, Options{By: "month"}, "2024-03=0 2024-04=1"},
		{"{event: view}", Options{By: "week"}, "2024-03-25=1 2024-04-01=2"},
		{"{to: 2024-03-30}", Options{By: "day"}, "2024-03-29=1 2024-03-30=0"},
		{"{to: 2024-03-30}", Options{By: "day", Timezone: "Asia/Tokyo"}, "2024-03-29=1 2024-03-30=1"},
		{"{from: 2030-01-01}", Options{By: "day", Retention: Day}, ""},
		{"{event: view, min_count: 2}", Options{By: "month"}, "2024-03=1 2024-04=1"},
		{"{}", Options{By: "Geo.Country"}, "NO=2 null=2 007=1"},
		{browsers, Options{By: "push"}, "true=1"},
		{"{}", Options{Retention: Week}, "2024-03-25 1 1 2024-04-01 2"},
		{"{to: 2024-03-29}", Options{Retention: Day}, "2024-03-29 1 0 0 0 1 0"},
		{"{}", Options{History: Month}, "2024-03-31=1 2024-04-03=3"},
		{"{last: 1d}", Options{History: Day, AsOf: "2024-03-30"}, "2024-03-29=1 2024-03-30=0"},
	} {
		for _, c.options.Exact = range []bool{false, true} {
			require.Equal(t, c.want, brief(w.size(c.definition, c.options)), "%+v", c)
		}
	}
}

func TestGridsFromSketchesAgreeWithCounts(t *testing.T) {
	t.Parallel()
	d, w := dice{rand.New(rand.NewPCG(5, 1))}, newWorld(t, "Europe/Oslo")
	w.load(append(d.events(300), d.events(300)...))()
	for range 10 {
		definition, _ := d.tree(nil, firstDay.Location(), 2, false)
		options := Options{Nodes: true, By: pick(d, periodNames), Retention: Day}
		estimated := w.size(definition, options)
		options.Exact = true
		require.Equal(t, BySketch, estimated.Method)
		require.Equal(t, brief(w.size(definition, options)), brief(estimated), definition)
	}
}

func (w *world) save(name, definition string) error {
	_, err := w.evaluator.Save(w.Context(), state.Audience{Name: name, Table: "t", Definition: definition}, true)
	return err
}

func (w *world) csv(request query.Request) (string, error) {
	var out strings.Builder
	sink, err := output.New(output.CSV, &out, &out)
	require.NoError(w, err)
	err = query.Run(w.Context(), w.lake, w.engine, request, sink)
	return out.String(), err
}

func TestSavedAudiences(t *testing.T) {
	w := newWorld(t, "Asia/Tokyo")
	w.load(append(fewEvents(), event{at: firstDay, user: "eve", app: "game", name: "view", country: "secret"}))()
	require.NoError(t, w.save("Viewers", "{event: view}"))
	require.NoError(t, w.save("browsers", "{except: [{saved: viewers}, {event: purchase}]}"))
	require.NoError(t, w.save("gamers", "{app: game}"))
	require.NoError(t, w.save("early", `{where: 'hour("at") = 8'}`))
	require.EqualValues(t, 2, w.size("{saved: browsers}", Options{}).Estimate)
	require.ErrorContains(t, w.save("viewers", "{saved: browsers}"), "in the saved audience browsers, line 1, column 11: saved audiences cannot form a cycle: viewers uses browsers uses viewers")
	require.ErrorContains(t, w.save("a b", "{}"), "cannot name")
	require.NoError(t, w.save("wide", "{union: ["+strings.Repeat("{},", 600)+"]}"))
	require.ErrorContains(t, w.save("wider", "{union: [{saved: wide}, {saved: wide}]}"), "at most 1000 criteria")
	_, err := w.evaluator.Delete(t.Context(), "viewers")
	require.ErrorContains(t, err, "browsers uses viewers")

	shop := &query.Scope{App: "shop"}
	for _, c := range []struct {
		sql       string
		scope     *query.Scope
		want, err string
	}{
		{sql: "FROM audience('Browsers') ORDER BY 1", want: "user\nbob\neve\n"},
		{sql: "FROM audience('browsers')", scope: shop, want: "user\nbob\n"},
		{sql: `SELECT hour("at") AS h FROM t JOIN audience('early') USING (user) SEMI JOIN audience('viewers') USING (user) ORDER BY 1`, want: "h\n0\n23\n"},
		{sql: "FROM audience('gamers')", scope: shop, err: "not allowed"},
		{sql: "FROM audience('viewers')", scope: &query.Scope{Table: "other"}, err: "unknown audience"},
		{sql: "FROM audience('view' || 'ers')", err: "in quotes"},
	} {
		got, err := w.csv(query.Request{SQL: c.sql, Scope: c.scope, Audiences: w.evaluator.InSQL(c.scope)})
		if c.err != "" {
			require.ErrorContains(t, err, c.err)
		} else {
			require.NoError(t, err, c.sql)
		}
		require.Equal(t, c.want, got, c.sql)
	}

	// Only the other app has a country that this cannot cast.
	definition, err := Parse([]byte(`{where: "replace(geo_country, 'NO', '1')::INT = 1"}`))
	require.NoError(t, err)
	_, err = w.evaluator.Size(t.Context(), Request{Table: "t", Definition: definition})
	require.ErrorContains(t, err, "secret")
	result, err := w.evaluator.Size(t.Context(), Request{Table: "t", Definition: definition, Scope: shop})
	require.NoError(t, err)
	require.EqualValues(t, 2, result.Estimate)
}
