package audience

import (
	"cmp"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/columnar"
	"tarn/internal/derive"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/lake/laketest"
	"tarn/internal/schema"
)

// event is a row of the test table. Empty texts are null, except for the user.
type event struct {
	at                             time.Time
	user, app, name, country, tags string
	push                           bool
	level                          int64
}

// world is a table, and its live rows in plain Go.
type world struct {
	testing.TB
	lake      *lake.Lake
	engine    *engine.Engine
	evaluator *Evaluator
	def       *schema.Table
	written   map[string][]event        // by data file
	deleted   map[string]map[int64]bool // by delete file
}

func newWorld(t testing.TB, zone string) *world {
	l, eng := laketest.New(t)
	return &world{
		TB: t, lake: l, engine: eng, evaluator: New(l, eng), written: map[string][]event{}, deleted: map[string]map[int64]bool{},
		def: &schema.Table{
			Columns: []schema.Column{
				{ID: 1, Name: "at", Type: schema.Timestamp}, {ID: 2, Name: "user", Type: schema.Text},
				{ID: 3, Name: "app", Type: schema.Text}, {ID: 4, Name: "event", Type: schema.Text},
				{ID: 5, Name: "geo_country", Spelling: "Geo.Country", Type: schema.Text}, {ID: 6, Name: "tags", Type: schema.JSON},
				{ID: 7, Name: "push", Type: schema.Bool}, {ID: 8, Name: "level", Type: schema.Long},
			},
			Roles:    schema.Roles{Time: "at", User: "user", App: "app", Event: "event"},
			Timezone: zone, Partition: schema.Daily, Indexed: []string{"geo_country", "push"},
		},
	}
}

func (w *world) table() *lake.Table {
	table, err := w.lake.Table(w.Context(), "t")
	require.NoError(w, err)
	return table
}

func (w *world) commit(change lake.Change) *lake.Table {
	change.Def = w.def
	table, err := w.lake.Commit(w.Context(), "t", func(*lake.Table) (*lake.Change, error) { return &change, nil })
	require.NoError(w, err)
	return table
}

func (w *world) write(partition int32, origin lake.Origin, events []event) (*lake.File, *columnar.Batch) {
	slices.SortStableFunc(events, func(a, b event) int { return cmp.Or(cmp.Compare(a.app, b.app), cmp.Compare(a.name, b.name)) })
	batch := columnar.NewBatch(w.def.Columns)
	batch.Grow(len(events))
	v := batch.Vectors
	for row, e := range events {
		v[0].SetNumber(row, e.at.UnixMicro())
		v[1].SetText(row, []byte(e.user))
		for i, text := range []string{e.app, e.name, e.country, e.tags} {
			if v[2+i].Texts.Exact = true; text != "" {
				v[2+i].SetText(row, []byte(text))
			}
		}
		v[6].SetNumber(row, map[bool]int64{true: 1}[e.push])
		v[7].SetNumber(row, e.level)
	}
	out, err := w.lake.NewFile("t", w.def, partition, origin)
	require.NoError(w, err)
	require.NoError(w, out.Write(batch))
	f, err := out.Close()
	require.NoError(w, err)
	w.written[f.Name] = events
	return f, batch
}

// load commits events, and returns what commits their sketches.
func (w *world) load(events []event, replaced ...*lake.File) (commitSketches func()) {
	b, err := derive.NewSketchBuilder(w.lake, "t", w.def)
	require.NoError(w, err)
	partitions := map[int32][]event{}
	for _, e := range events {
		partition := w.def.Partition.Of(e.at.UnixMicro())
		partitions[partition] = append(partitions[partition], e)
	}
	var added []*lake.File
	for _, partition := range slices.Sorted(maps.Keys(partitions)) {
		f, batch := w.write(partition, lake.Origin{}, partitions[partition])
		require.NoError(w, b.Add(batch))
		added = append(added, f)
	}
	source := w.commit(lake.Change{Action: "load", Undoable: true, Add: added, Remove: replaced})
	return func() {
		defer b.Close()
		require.NoError(w, b.Commit(w.Context(), source, added))
	}
}

func (w *world) refresh() {
	require.NoError(w, derive.RefreshSketches(w.Context(), w.lake, w.engine, "t"))
}

func (w *world) isDeleted(f *lake.File, position int) bool {
	return slices.ContainsFunc(f.Deletes, func(d *lake.File) bool { return w.deleted[d.Name][int64(position)] })
}

func (w *world) live(files []*lake.File) (events []event) {
	for _, f := range files {
		for position, e := range w.written[f.Name] {
			if !w.isDeleted(f, position) {
				events = append(events, e)
			}
		}
	}
	return events
}

// deleteSome deletes every other live row of a file.
func (w *world) deleteSome(f *lake.File) {
	gone := map[int64]bool{}
	for position := range w.written[f.Name] {
		if !w.isDeleted(f, position) && position%2 == len(f.Deletes) {
			gone[int64(position)] = true
		}
	}
	if len(gone) > 0 {
		deletes, err := w.table().WriteDeletes(f, slices.Sorted(maps.Keys(gone)))
		require.NoError(w, err)
		w.deleted[deletes.Name] = gone
		w.commit(lake.Change{Action: "delete", Undoable: true, Add: []*lake.File{deletes}})
	}
}

func (w *world) compact(partition int32) {
	files := w.table().Partitions(partition, partition)
	if events := w.live(files); len(events) > 0 {
		f, _ := w.write(partition, lake.OriginOf(files...), events)
		w.commit(lake.Change{Action: "compact", Add: []*lake.File{f}, Remove: files})
	}
}

func (w *world) ask(definition string, options Options) (result Result, err error) {
	request := Request{Table: "t", Options: options}
	if request.Definition, err = Parse([]byte(definition)); err != nil {
		return result, err
	}
	return w.evaluator.Size(w.Context(), request)
}

func (w *world) size(definition string, options Options) Result {
	w.Helper()
	result, err := w.ask(definition, options)
	require.NoError(w, err, definition)
	return result
}
