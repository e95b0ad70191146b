package derive

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/columnar"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/lake/laketest"
	"tarn/internal/schema"
	"tarn/internal/sketch"
)

// world is a lake with the table t.
type world struct {
	*testing.T
	lake   *lake.Lake
	engine *engine.Engine
	reader *SketchReader
	def    *schema.Table
}

func newWorld(t *testing.T) *world {
	l, eng := laketest.New(t)
	return &world{T: t, lake: l, engine: eng, reader: NewSketchReader(l), def: &schema.Table{
		Columns: []schema.Column{
			{ID: 1, Name: "at", Type: schema.Timestamp}, {ID: 2, Name: "user", Type: schema.Text}, {ID: 3, Name: "app", Type: schema.Text},
			{ID: 4, Name: "parity", Type: schema.Text}, {ID: 5, Name: "digit", Type: schema.Text}, {ID: 6, Name: "serial", Type: schema.Text},
		},
		Roles: schema.Roles{Time: "at", User: "user", App: "app"}, Partition: schema.Daily, Sort: []string{"at"}, Indexed: []string{"parity"},
	}}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// load adds a row for each user from first up to end, at noon of a day, and derives nothing.
func (w *world) load(day int32, app string, first, end int) *lake.File {
	batch := columnar.NewBatch(w.def.Columns)
	for user := first; user < end; user++ {
		row := batch.Grow(1)
		batch.Vectors[0].SetNumber(row, int64(day)*schema.MicrosPerDay+schema.MicrosPerDay/2)
		for i, value := range []any{user, app, user % 2, user % 10, user} {
			batch.Vectors[1+i].SetText(row, fmt.Append(nil, value))
		}
	}
	out := must(w.lake.NewFile("t", w.def, day, lake.Origin{}))
	require.NoError(w, out.Write(batch))
	f := must(out.Close())
	table := w.commit(lake.Change{Def: w.def, Add: []*lake.File{f}})
	return table.Files[slices.IndexFunc(table.Files, func(live *lake.File) bool { return live.Name == f.Name })]
}

func (w *world) commit(change lake.Change) *lake.Table {
	return must(w.lake.Commit(w.Context(), "t", func(*lake.Table) (*lake.Change, error) { return &change, nil }))
}

func (w *world) open() *Sketches { return must(w.reader.Open(w.Context(), "t")) }

func days(first, end int32) Span {
	return Span{int64(first) * schema.MicrosPerDay, int64(end) * schema.MicrosPerDay}
}

// users are those of a span that sketches alone must cover.
func (w *world) users(span Span, selection Selection) sketch.Sketch {
	w.Helper()
	s := w.open()
	plan := s.Plan(span)
	require.Empty(w, plan.Uncovered)
	users, err := s.Union(w.Context(), plan, selection)
	require.NoError(w, err)
	return users
}

func (w *world) texts(query string) []string { return laketest.Texts(w, w.engine, query) }
