package app

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tarn/internal/advisor"
	"tarn/internal/explore"
	"tarn/internal/ingest"
	"tarn/internal/query"
	"tarn/internal/source"
)

type sale struct {
	At    time.Time `json:"timestamp"`
	App   string    `json:"app"`
	User  string    `json:"user_id"`
	City  *string   `json:"city"`
	Shelf int       `json:"shelf_id"`
	Paid  bool      `json:"paid"`
	Spend int       `json:"spend"`
}

func (s sale) value(column string) explore.Value {
	if column == "city" && s.City == nil {
		return explore.Value{Null: true}
	} else if column == "city" {
		return explore.Value{Text: *s.City}
	}
	return explore.Value{Text: map[string]string{"app": s.App, "shelf_id": fmt.Sprint(s.Shelf), "paid": fmt.Sprint(s.Paid)}[column]}
}

// lakeOfSales has three weeks of rows, over the day on which Oslo's clocks went back.
func lakeOfSales(t *testing.T, random *rand.Rand) (*App, []sale) {
	cities := []*string{nil, new("O'Hare, \"x\""), new("null"), new("<b>"), new("Oslo")}
	var lines strings.Builder
	sales := make([]sale, 30_000)
	for i := range sales {
		sales[i] = sale{
			At: time.Date(2024, 10, 10, 0, 0, 60*i, 0, time.UTC), App: []string{"a", "b"}[random.IntN(2)], User: fmt.Sprint("u", random.IntN(300)),
			City: cities[random.IntN(len(cities))], Shelf: random.IntN(9), Paid: random.IntN(3) == 0, Spend: random.IntN(100),
		}
		require.NoError(t, json.NewEncoder(&lines).Encode(sales[i]))
	}
	path := filepath.Join(t.TempDir(), "sales.jsonl")
	require.NoError(t, os.WriteFile(path, []byte(lines.String()), 0o600))
	a, err := Create(t.Context(), t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, a.Close()) })
	listing, err := source.Find(t.Context(), []string{path})
	require.NoError(t, err)
	_, err = a.Load(t.Context(), ingest.Request{Table: "sales", Files: listing.Files})
	require.NoError(t, err)
	return a, sales
}

func salesIn(sales []sale, span explore.Span, filters []explore.Filter) (kept []sale) {
	for _, s := range sales {
		fails := func(f explore.Filter) bool { return slices.Contains(f.Values, s.value(f.Column)) == f.Exclude }
		if !s.At.Before(span.From) && s.At.Before(span.To) && !slices.ContainsFunc(filters, fails) {
			kept = append(kept, s)
		}
	}
	return kept
}

func requireMeasure(t *testing.T, m explore.Measure, sales []sale, got explore.Number) {
	t.Helper()
	var spend, paid float64
	users := map[string]bool{}
	for _, s := range sales {
		if spend, users[s.User] = spend+float64(s.Spend), true; s.Paid {
			paid++
		}
	}
	n := float64(len(sales))
	want := map[string]float64{"count": n, "users": float64(len(users)), "sum(spend)": spend, "avg(paid)": paid / n, "sum(spend)/count": spend / n}[m.String()]
	require.InDelta(t, want, float64(got), 1e-9, m)
}

func requireExploration(t *testing.T, p *explore.Plan, e *Exploration, sales []sale) {
	t.Helper()
	now, before := salesIn(sales, p.Span, p.Filters), salesIn(sales, p.Before(), p.Filters)
	for _, line := range e.Series.Lines {
		requireMeasure(t, line.Measure, now, line.Total)
		requireMeasure(t, line.Measure, before, *line.TotalBefore)
		for i, start := range e.Series.Times {
			requireMeasure(t, line.Measure, salesIn(now, explore.Span{From: start, To: p.Grain.Next(start)}, nil), line.Values[i])
		}
		if line.Measure.Additive() && p.Grain != explore.Hour {
			var sum explore.Number
			for _, n := range line.Before {
				sum += n
			}
			require.Equal(t, *line.TotalBefore, sum)
		}
	}
	require.Len(t, e.Lists, len(p.Dimensions))
	for _, list := range e.Lists {
		others := p.Unfiltered(list.Dimension).Filters
		now, before, values := salesIn(sales, p.Span, others), salesIn(sales, p.Before(), others), map[explore.Value]bool{}
		for _, s := range now {
			values[s.value(list.Dimension)] = true
		}
		require.Equal(t, len(values), list.Values)
		require.GreaterOrEqual(t, len(list.Entries), min(p.Top, len(values)))
		require.True(t, slices.IsSortedFunc(list.Entries, func(a, b explore.Entry) int { return cmp.Compare(b.Amount, a.Amount) }))
		for _, entry := range list.Entries {
			only := []explore.Filter{{Column: list.Dimension, Values: []explore.Value{entry.Value}}}
			requireMeasure(t, p.Sort, salesIn(now, p.Span, only), entry.Amount)
			requireMeasure(t, p.Sort, salesIn(before, p.Before(), only), *entry.Before)
		}
	}
}

func TestViewsAgreeWithTheRowsBeforeAndAfterTuning(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	a, sales := lakeOfSales(t, random)
	var views []explore.View
	for i, times := range []string{
		"range=7d", "range=7d&zone=Europe/Oslo", "range=24h&zone=Asia/Kolkata", "range=9d&grain=week&zone=America/New_York", "range=90m",
		"range=2024-10-26..2024-10-28&grain=day&zone=Europe/Oslo", "range=5d&grain=month", "range=7d&grain=day",
	} {
		view, err := explore.DecodeView("table=sales&compare=1&top=3&by=app&by=city&by=shelf_id&by=paid&measure=count&measure=users&measure=sum(spend)&measure=avg(paid)&measure=sum(spend)/count&" + times)
		require.NoError(t, err)
		view.Sort = view.Measures[i%len(view.Measures)]
		for range i % 4 {
			column := view.Dimensions[1+random.IntN(2)]
			view = view.Toggled(column, sales[random.IntN(len(sales))].value(column))
		}
		if len(view.Filters) > 0 {
			view.Filters[0].Exclude = random.IntN(2) == 0
		}
		views = append(views, view)
	}
	views = append(views, views[0].Narrowed(explore.Filter{Column: "city", Values: []explore.Value{{Null: true}, {Text: "null"}}, Exclude: true}),
		views[0].Toggled("city", explore.Value{Null: true}).Toggled("city", explore.Value{Text: `O'Hare, "x"`}).Toggled("paid", explore.Value{Text: "true"}))
	first := func() (stats ExploreStats) {
		for _, view := range slices.Backward(views) {
			x := a.Explorer(nil)
			plan, err := x.Plan(t.Context(), view)
			require.NoError(t, err)
			found, err := x.Explore(t.Context(), plan)
			require.NoError(t, err, view)
			t.Log(view.Query().Encode())
			requireExploration(t, plan, found, sales)
			stats = found.Stats
		}
		return stats
	}
	assert.Zero(t, first().FromRollups)
	a.queries.Flush()
	_, err := a.Tune(t.Context(), "sales", advisor.Options{Budget: 1})
	require.NoError(t, err)
	assert.GreaterOrEqual(t, first().FromRollups, 4, "the shared scan has taught the advisor a rollup for each list")

	x := a.Explorer(&query.Scope{App: "a"})
	plan, err := x.Plan(t.Context(), views[0])
	require.NoError(t, err)
	found, err := x.Explore(t.Context(), plan)
	require.NoError(t, err)
	own := slices.DeleteFunc(slices.Clone(sales), func(s sale) bool { return s.App != "a" })
	requireExploration(t, plan, found, own)
	assert.Equal(t, explore.Extent{First: own[0].At, Last: own[len(own)-1].At, Rows: int64(len(own))}, plan.Outline.Extent)
	tables, err := a.Explorer(&query.Scope{App: "c"}).Tables(t.Context())
	require.NoError(t, err)
	assert.Empty(t, tables)
}

func TestForgettingBlanksSavedViews(t *testing.T) {
	a, _ := lakeOfSales(t, rand.New(rand.NewPCG(1, 2)))
	view, err := explore.DecodeView("table=sales&filter=user_id%3Du7,u8&filter=city%3Du7,of+ann@example.com")
	require.NoError(t, err)
	saved, err := a.Explorer(nil).SaveView(t.Context(), "About ann@example.com", SavedView{Title: "ann@example.com", View: view})
	require.NoError(t, err)
	_, err = a.Forget(t.Context(), ForgetRequest{Users: []string{"u7", "ann@example.com"}})
	require.NoError(t, err)
	saved, err = a.Dashboard(t.Context(), query.Scope{}, saved.ID)
	require.NoError(t, err)
	assert.Equal(t, "About [forgotten] [forgotten] [user_id=[forgotten],u8 city=u7,of [forgotten]]", fmt.Sprint(saved.Name, " ", saved.Views[0].Title, " ", saved.Views[0].View.Filters))

	hidden, err := a.Dashboards(t.Context(), query.Scope{Table: "other"})
	require.NoError(t, err)
	assert.Empty(t, hidden)
	_, err = a.Dashboards(t.Context(), query.Scope{App: "a"})
	assert.ErrorContains(t, err, "all apps")
}
