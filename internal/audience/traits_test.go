package audience

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/derive"
	"tarn/internal/schema"
)

func TestTraitsComeFromTheSampleAndLaterRows(t *testing.T) {
	t.Parallel()
	const population = 120_000
	w := newWorld(t, "")
	w.def.Columns[4], w.def.Indexed = schema.Column{ID: 5, Name: "traits_country", Type: schema.Text}, nil
	var first, moves []event
	for user := range population {
		first = append(first, event{at: firstDay, user: fmt.Sprint(user), name: "view", country: "NO"})
		if user%4 == 0 {
			moves = append(moves, event{at: firstDay.AddDate(0, 2, 0), user: fmt.Sprint(user), country: "SE"})
		}
	}
	w.load(first)()
	require.NoError(t, derive.BuildSample(t.Context(), w.lake, w.engine, "t"))
	definition := fmt.Sprintf("{event: view, to: %s, traits: {country: NO}}", schema.Daily.Label(dayNumber(firstDay)))
	check := func(truth int64) {
		r := w.size(definition, Options{})
		require.Equal(t, BySample, r.Method)
		require.True(t, r.holds(truth, 1.5, 0), "%+v", r)
		require.Equal(t, truth, w.size(definition, Options{Exact: true}).Estimate)
	}
	check(population)
	w.load(moves)
	check(population * 3 / 4)
	history := w.size("{traits: {country: NO}}", Options{History: Month, Exact: true}).History
	require.Equal(t, []int64{population, population * 3 / 4}, []int64{history[0].Estimate, history[len(history)-1].Estimate})
}
