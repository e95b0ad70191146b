package audience

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/derive"
	"tarn/internal/schema"
)

func TestWaysFollowTheGoal(t *testing.T) {
	t.Parallel()
	const population = 640_000
	events := make([]event, population)
	for user := range events {
		events[user] = event{at: firstDay, user: fmt.Sprint(user), name: "view", push: user < 200, level: int64(user % 4)}
		if user%16 == 1 {
			events[user].country = "NO"
		}
	}
	w := newWorld(t, "")
	w.load(events)()
	require.NoError(t, derive.BuildSample(t.Context(), w.lake, w.engine, "t"))
	const few, some = "{intersect: [{event: view}, {attrs: {push: true}}]}", "{intersect: [{event: view}, {attrs: {geo_country: NO}}]}"
	for _, c := range []struct {
		definition string
		options    Options
		truth      float64
		method     Method
		missed     bool
	}{
		{"{event: view}", Options{}, population, BySketch, false},
		{"{where: level = 1}", Options{}, population / 4, BySample, false},
		{"{where: level = 1}", Options{MaxError: 0.005}, population / 4, ByScan, false},
		{some, Options{MaxError: 0.1}, population / 16, BySketch, false},
		{some, Options{}, population / 16, BySample, false},
		{few, Options{Budget: time.Nanosecond}, 200, BySketch, true},
		{"{intersect: [{attrs: {push: true}}, {where: level = 2}]}", Options{Budget: time.Nanosecond}, 50, BySketch, true},
		{few, Options{}, 200, ByScan, false},
	} {
		r := w.size(c.definition, c.options)
		require.Equal(t, []any{c.method, c.missed, c.method == ByScan}, []any{r.Method, r.GoalMissed, r.Exact}, "%+v", c)
		require.True(t, r.holds(int64(c.truth), 1.5, 0), "%+v %+v", c, r)
		require.Equal(t, c.missed, strings.Contains(fmt.Sprint(r.Notes), "time budget"))
	}
	require.False(t, w.size(few, Options{Budget: time.Nanosecond}).Cached)
}

func TestCacheReusesPartsAndMissesNothing(t *testing.T) {
	t.Parallel()
	const span = 130
	d, w := dice{rand.New(rand.NewPCG(3, 1))}, newWorld(t, "Europe/Oslo")
	w.def.Partition = schema.Monthly
	var events []event
	for i := range 600 {
		events = append(events, event{at: firstDay.Add(time.Duration(d.IntN(24*span)) * time.Hour), user: fmt.Sprint(i / 2), level: 1})
	}
	w.load(events)()
	days := func(from, to int, more string) string {
		return fmt.Sprintf("{from: %s, to: %s%s}", firstDay.AddDate(0, 0, from).Format(time.DateOnly), firstDay.AddDate(0, 0, to).Format(time.DateOnly), more)
	}
	explain := Options{Explain: true}
	require.Contains(t, w.size(days(1, 100, ""), explain).Explain[0], " 0 of 6 parts")
	require.Contains(t, w.size(days(2, 101, ""), explain).Explain[0], " 5 of 6 parts")
	require.Contains(t, w.size(days(2, 101, ""), Options{Explain: true, NoCache: true}).Explain[0], " 0 of 1 parts")
	require.Contains(t, w.size(days(2, 101, ", min_count: 2"), explain).Explain[0], " 0 of 1 parts")
	cached := func(definition string, options Options) bool {
		w.size(definition, options)
		return w.size(definition, options).Cached
	}
	require.True(t, cached("{where: level = 1}", Options{}))
	require.False(t, cached("{where: level = 1}", Options{NoCache: true}))
	require.Zero(t, w.size("{where: level = 2}", Options{NoCache: true}).Estimate, "each expression is its own, also without the cache")
	require.False(t, cached(`{where: '"at" < now()'}`, Options{}))

	for i := range 12 {
		from := d.IntN(span) - 10
		definition := days(from, from+d.IntN(span), pick(d, []string{"", ", min_count: 2", ", where: level = 1"}))
		for range 2 {
			require.Equal(t, w.size(definition, Options{Exact: true, NoCache: true}).Size, w.size(definition, Options{}).Size, definition)
			at := firstDay.AddDate(0, 0, from)
			w.load([]event{{at: at, user: fmt.Sprint("new", i), level: 1}})
		}
	}
}
