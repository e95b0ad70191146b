package rollups

import (
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/lake"
	"tarn/internal/query"
	"tarn/internal/rollup"
	"tarn/internal/schema"
)

func setting(t *testing.T, name string, otherwise int) int {
	if os.Getenv(name) == "" {
		return otherwise
	}
	n, err := strconv.Atoi(os.Getenv(name))
	require.NoError(t, err, name)
	return n
}

var (
	allDimensions = []string{"country", "tier", "won", "sign(price)", "sign(note)"}
	allMeasures   = []string{
		"sum(price)", "count(price)", "min(price)", "max(price)", "sum(units)", "count(units)", "max(units)", "sum(units*price)", "count(note)", "max(note)",
		"sum(ratio)", "count(ratio)", "min(ratio)", "max(ratio)", "sum(huge)", "count(huge)", "min(ts)", "max(ts)",
	}
)

// TestRollupsAnswerAsScansDo runs longer with TARN_ROLLUP_QUERIES, and differently with TARN_ROLLUP_SEED.
func TestRollupsAnswerAsScansDo(t *testing.T) {
	const worlds, queriesPerChange = 2, 25
	for i := range worlds {
		seed := setting(t, "TARN_ROLLUP_SEED", 1) + i
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			t.Parallel()
			w, d := newWorld(t), dice{Rand: rand.New(rand.NewPCG(uint64(seed), 0))}
			w.create(rollup.Definition{Dimensions: allDimensions, Measures: allMeasures})
			w.create(rollup.Definition{Dimensions: allDimensions, Measures: allMeasures, Grain: rollup.Day, Zones: zones[3:7]})
			w.create(rollup.Definition{Dimensions: allDimensions[:3], Measures: allMeasures, Grain: rollup.Hour, Zones: zones[3:4]})
			w.create(rollup.Definition{Dimensions: allDimensions[:1], Measures: allMeasures, Grain: rollup.QuarterHour})
			w.create(rollup.Definition{Dimensions: allDimensions[:2], Measures: allMeasures[:5], Grain: rollup.Day})
			w.refresh()
			queries, served, merged := setting(t, "TARN_ROLLUP_QUERIES", 2000)/worlds, 0, 0
			for n := range queries {
				if n%queriesPerChange == 0 {
					w.change(&d, n*10/queries)
				}
				a := w.compare(d.request(), n%5 == 0)
				if a.Stats.Rollup != nil {
					served++
					merged += min(1, a.Stats.FilesRead)
				}
			}
			t.Logf("of %d queries %d read a rollup, and %d of those also files of the table", queries, served, merged)
			require.Greater(t, served, queries/2)
			require.Greater(t, merged, queries/10)
		})
	}
}

// change does something to the table, and often leaves the rollups behind. Its definition changes as the tenths of the test pass.
func (w *world) change(d *dice, tenth int) {
	t := w.events()
	switch {
	case tenth >= 3 && !d.added:
		def := t.Def.Clone()
		def.Columns, d.added = append(def.Columns, schema.Column{ID: t.LastColumnID() + 1, Name: "added", Type: schema.Long}), true
		w.commit("events", &lake.Change{Def: def})
		w.create(rollup.Definition{Dimensions: append(slices.Clip(allDimensions), "added"), Measures: allMeasures, Grain: rollup.Day})
	case tenth >= 6 && t.Def.Columns[t.Def.Index("units")].Type == schema.Long:
		w.widen("units")
		return
	case tenth >= 9 && t.Def.Partition == schema.Daily:
		w.redefine(func(def *schema.Table, _ int) { def.Partition = schema.Monthly })
		return
	}
	if d.IntN(5) > 0 {
		w.refresh()
	}
	switch d.IntN(8) {
	case 0, 1:
		w.append(days-1, 1, 200)
	case 2, 3:
		w.append(d.IntN(days-2), 2, 40) // late rows
	case 4:
		w.delete(t.Files[d.IntN(len(t.Files))], d.of("units = 3", "country = 'DE' AND won", "hour(ts) = 5"))
	case 5:
		w.delete(t.Files[d.IntN(len(t.Files))], "true")
		w.append(d.IntN(days), 1, 1000)
	case 6:
		w.compact(d.IntN(3) > 0)
	}
}

// Each query is served by the very rollups that it asks for.
func TestNeedsServeTheirQueries(t *testing.T) {
	t.Parallel()
	w, d := newWorld(t), dice{Rand: rand.New(rand.NewPCG(uint64(setting(t, "TARN_ROLLUP_SEED", 1)), 1))}
	queries, served := setting(t, "TARN_ROLLUP_QUERIES", 2000)/50, 0
	for range queries {
		request := d.request()
		w.createFor(request)
		if w.compare(request, true).Stats.Rollup != nil {
			served++
		}
		w.dropAll()
	}
	require.Greater(t, served, queries*3/4)
}

func (w *world) dropAll() {
	rollups, err := rollup.List(w.Context(), w.lake, "")
	require.NoError(w, err)
	for _, r := range rollups {
		require.NoError(w, rollup.Drop(w.Context(), w.lake, r.Name))
	}
}

func sqlOnly(text string) query.Request { return query.Request{SQL: text} }
