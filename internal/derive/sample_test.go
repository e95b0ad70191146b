package derive

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/sketch"
)

// requireSample checks that the sample and its uncovered files have each row of each sampled user once.
func (w *world) requireSample(uncovered int) {
	w.Helper()
	s := w.open()
	sample, ok := s.Sample(Always)
	require.True(w, ok)
	require.Len(w, sample.Uncovered, uncovered)
	rows := func(files []*lake.File) (kept []string) {
		for _, user := range w.texts("SELECT \"user\" FROM (" + s.Source.Relation(files, lake.RelationOptions{}) + ")") {
			if hash := sketch.Hash([]byte(user)); hash < sample.Theta {
				kept = append(kept, fmt.Sprint(user, " ", hash))
			}
		}
		return kept
	}
	got := w.texts(`SELECT serial || ' ' || "tarn:hash" FROM (` + sample.Relation(nil, nil) + ")")
	require.NotEmpty(w, got)
	require.ElementsMatch(w, rows(s.Source.Files), append(got, rows(slices.Collect(maps.Keys(sample.Uncovered)))...))
}

func TestSampleFollowsItsSource(t *testing.T) {
	w := newWorld(t)
	build := func() { require.NoError(t, BuildSample(t.Context(), w.lake, w.engine, "t")) }
	first := w.load(1, "a", 0, 500)
	w.load(40, "a", 300, 900)
	_, ok := w.open().Sample(Always)
	require.False(t, ok)
	build()
	w.requireSample(0)

	late := w.load(1, "b", 0, 200)
	w.requireSample(1)
	build()
	later := w.load(1, "b", 0, 100)
	// A rival that read more than is still missing may not add rows twice.
	require.NoError(t, sampleMonthRows(t.Context(), w.lake, w.engine, w.open().Source, Update{Read: pick(w.open().Source, late, later)}))
	w.requireSample(1)

	for range maxSampleFiles {
		w.load(2, "a", 0, 100)
		build()
	}
	require.LessOrEqual(t, len(w.open().states[sampled].Partitions(0, 0)), maxSampleFiles)
	w.requireSample(0)

	w.commit(lake.Change{Remove: []*lake.File{first}})
	w.requireSample(2 + maxSampleFiles)
	build()
	w.requireSample(0)

	w.def.Columns = append(w.def.Columns, schema.Column{ID: 7, Name: "added", Type: schema.Long})
	w.load(41, "a", 0, 100)
	w.requireSample(1)
	build()
	w.requireSample(0)

	w.def.Columns[6] = schema.Column{ID: 8, Name: "added", Type: schema.Double}
	w.commit(lake.Change{Def: w.def})
	_, ok = w.open().Sample(Always)
	require.False(t, ok, "the sample lacks the column's new field id")
	build()
	w.requireSample(0)
}

func pick(table *lake.Table, files ...*lake.File) []*lake.File {
	return slices.DeleteFunc(slices.Clone(table.Files), func(f *lake.File) bool {
		return !slices.ContainsFunc(files, func(wanted *lake.File) bool { return wanted.Name == f.Name })
	})
}

func TestMonthKeysFollowTheRows(t *testing.T) {
	w := newWorld(t)
	w.load(1, "a", 0, 10)
	w.load(40, "a", 0, 10)
	before := w.open().Months(days(1, 100))
	require.Equal(t, []Span{days(1, 31), days(31, 59)}, []Span{before[0].Span, before[1].Span})
	require.NoError(t, RefreshSketches(t.Context(), w.lake, w.engine, "t"))
	require.Equal(t, before, w.open().Months(days(1, 100)))

	moved := w.open().Months(days(2, 101))
	require.NotEqual(t, before[0].Key, moved[0].Key)
	require.Equal(t, before[1].Key, moved[1].Key)

	w.load(41, "a", 0, 10)
	after := w.open().Months(days(1, 100))
	require.Equal(t, before[0].Key, after[0].Key)
	require.NotEqual(t, before[1].Key, after[1].Key)
}
