package lake

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"tarn/internal/columnar"
	"tarn/internal/schema"
	"tarn/internal/state"
)

func numbersDef() *schema.Table {
	return &schema.Table{
		Columns: []schema.Column{{ID: 1, Name: "at", Type: schema.Timestamp}, {ID: 2, Name: "n", Type: schema.Long}},
		Roles:   schema.Roles{Time: "at"}, Partition: schema.Daily, Sort: []string{"at"},
	}
}

func createLake(t *testing.T, dir string) *Lake {
	t.Helper()
	l, err := Create(t.Context(), dir)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, l.Close()) })
	return l
}

func writeNumbers(t *testing.T, l *Lake, day int32, origin Origin, numbers ...int64) *File {
	t.Helper()
	w, err := l.NewFile("t", numbersDef(), day, origin)
	require.NoError(t, err)
	batch := columnar.NewBatch(numbersDef().Columns)
	for _, n := range numbers {
		row := batch.Grow(1)
		batch.Vectors[0].SetNumber(row, int64(day)*schema.MicrosPerDay)
		batch.Vectors[1].SetNumber(row, n)
	}
	require.NoError(t, w.Write(batch))
	f, err := w.Close()
	require.NoError(t, err)
	return f
}

func commitChange(t *testing.T, l *Lake, change Change) *Table {
	t.Helper()
	table, err := l.Commit(t.Context(), "t", func(current *Table) (*Change, error) {
		if current == nil && change.Def == nil {
			change.Def = numbersDef()
		}
		return &change, nil
	})
	require.NoError(t, err)
	return table
}

func undoLast(t *testing.T, l *Lake, table *Table) *Table {
	t.Helper()
	last, ok := table.LastUndoable()
	require.True(t, ok)
	table, err := l.Undo(t.Context(), "t", last.ID)
	require.NoError(t, err)
	return table
}

func TestOpenMakesNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "none")
	l, err := Open(t.Context(), dir)
	require.NoError(t, err)
	_, err = l.Table(t.Context(), "t")
	require.ErrorContains(t, err, "has no tables")
	require.NoDirExists(t, dir)
}

func TestNewerFormatIsRefused(t *testing.T) {
	dir := t.TempDir()
	_, err := createLake(t, dir).DB().ExecContext(t.Context(), `UPDATE tarn_lake SET format_version = format_version + 1`)
	require.NoError(t, err)
	_, err = Open(t.Context(), dir)
	require.ErrorContains(t, err, "use a newer tarn")
}

func TestRivalsLoseNoCommit(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a b#?%zz")
	var rivals sync.WaitGroup
	for range 4 {
		rivals.Go(func() {
			l := createLake(t, dir)
			for day := range int32(6) {
				file := writeNumbers(t, l, day-2, Origin{}, 1, 2)
				_, err := l.Commit(t.Context(), "t", func(current *Table) (*Change, error) {
					change := &Change{Def: numbersDef(), Add: []*File{file}, Properties: map[string]string{"tally": "x"}}
					if current != nil {
						change.Properties["tally"] += current.Properties["tally"]
					}
					return change, nil
				})
				require.NoError(t, err)
			}
		})
	}
	rivals.Wait()
	table, err := createLake(t, dir).Table(t.Context(), "t")
	require.NoError(t, err)
	require.EqualValues(t, 48, table.Rows())
	require.Len(t, table.Properties["tally"], 24)
	require.Len(t, table.Partitions(-2, -1), 8)
	require.LessOrEqual(t, len(table.manifests), maxSmallManifests)
}

func TestStaleRewriteCannotBringBackADeletedRow(t *testing.T) {
	l := createLake(t, t.TempDir())
	planned := commitChange(t, l, Change{Add: []*File{writeNumbers(t, l, 0, Origin{}, 1, 2, 3)}})
	rewritten := writeNumbers(t, l, 0, OriginOf(planned.Files...), 1, 2, 3)
	deletes, err := planned.WriteDeletes(planned.Files[0], []int64{1})
	require.NoError(t, err)
	require.EqualValues(t, 2, commitChange(t, l, Change{Add: []*File{deletes}}).Rows())

	_, err = l.Commit(t.Context(), "t", func(*Table) (*Change, error) {
		return &Change{Add: []*File{rewritten}, Remove: planned.Files}, nil
	})
	require.ErrorContains(t, err, "has changed since it was read")
}

func TestRewriteKeepsOrigin(t *testing.T) {
	l := createLake(t, t.TempDir())
	commitChange(t, l, Change{Add: []*File{writeNumbers(t, l, 0, Origin{}, 1)}})
	before := commitChange(t, l, Change{Add: []*File{writeNumbers(t, l, 0, Origin{}, 2)}})
	origin := OriginOf(before.Files...)
	after := commitChange(t, l, Change{Add: []*File{writeNumbers(t, l, 0, origin, 1, 2)}, Remove: before.Files})
	require.Equal(t, Origin{First: 1, Last: 2, Mark: origin.Mark}, OriginOf(after.Files...))
}

func TestUndoStepsBackAndKeepsOtherRows(t *testing.T) {
	l := createLake(t, t.TempDir())
	first := commitChange(t, l, Change{
		Undoable: true, Properties: map[string]string{"p": "1"},
		Add: []*File{writeNumbers(t, l, 0, Origin{}, 1, 2), writeNumbers(t, l, 1, Origin{}, 3)},
	})
	deletes, err := first.WriteDeletes(first.Files[0], []int64{0})
	require.NoError(t, err)
	second := commitChange(t, l, Change{
		Undoable: true, Properties: map[string]string{"p": "2"},
		Add: []*File{deletes, writeNumbers(t, l, 1, Origin{}, 4, 5, 6)}, Remove: first.Files[1:],
	})
	require.Equal(t, []int64{3, 2}, []int64{second.History()[0].RowsAdded, second.History()[0].RowsRemoved})
	table := commitChange(t, l, Change{Add: []*File{writeNumbers(t, l, 9, Origin{}, 7)}})

	table = undoLast(t, l, table)
	require.Equal(t, OriginOf(first.Files...), OriginOf(table.Partitions(0, 1)...))
	require.Equal(t, "1", table.Properties["p"])
	table = undoLast(t, l, table)
	require.EqualValues(t, 1, table.Rows())
	require.NotContains(t, table.Properties, "p")
	_, ok := table.LastUndoable()
	require.False(t, ok)
}

func TestEmptyTableTakesAnotherLayout(t *testing.T) {
	l := createLake(t, t.TempDir())
	undoLast(t, l, commitChange(t, l, Change{Undoable: true, Add: []*File{writeNumbers(t, l, 0, Origin{}, 1)}}))
	for id, grain := range []schema.Grain{schema.Daily, schema.Unpartitioned, schema.Daily} {
		def := numbersDef()
		def.Columns[0].ID, def.Partition = 3+id, grain
		table := commitChange(t, l, Change{Undoable: true, Def: def, Add: []*File{writeNumbers(t, l, 0, Origin{}, 1)}})
		require.Equal(t, def, table.Def)
		require.Equal(t, numbersDef(), undoLast(t, l, table).Def)
	}
}

func TestSweepWaitsAndSparesWhatIsReferenced(t *testing.T) {
	l := createLake(t, t.TempDir())
	attachment, err := l.Attach("t", ".txt", []byte("kept"))
	require.NoError(t, err)
	table := commitChange(t, l, Change{Add: []*File{writeNumbers(t, l, 0, Origin{}, 1)}, Attachments: map[string][]string{"a": {attachment}}})
	replaced, orphan := table.Files[0], writeNumbers(t, l, 0, Origin{}, 2)
	commitChange(t, l, Change{Add: []*File{writeNumbers(t, l, 0, Origin{}, 3)}, Remove: table.Files})
	now := time.Now()
	sweep := func(later time.Duration) {
		now = now.Add(later)
		_, err := l.Sweep(t.Context(), now)
		require.NoError(t, err)
	}
	sweep(0)
	sweep(state.Grace / 2)
	require.FileExists(t, l.Path(orphan.Name))
	sweep(state.Grace)
	require.NoFileExists(t, l.Path(orphan.Name))
	require.FileExists(t, l.Path(replaced.Name))

	for range keptSnapshots {
		table = commitChange(t, l, Change{})
	}
	require.Len(t, table.History(), keptSnapshots)
	sweep(0)
	sweep(state.Grace)
	require.NoFileExists(t, l.Path(replaced.Name))
	require.FileExists(t, l.Path(table.Files[0].Name))
	content, err := table.ReadAttachment(attachment)
	require.NoError(t, err)
	require.Equal(t, "kept", string(content))
}

func TestCopyNeverTouchesTheOriginal(t *testing.T) {
	original := createLake(t, t.TempDir())
	commitChange(t, original, Change{Add: []*File{writeNumbers(t, original, 0, Origin{}, 1)}})
	before, err := original.store.List(tablesDir)
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(original.Path(""))))

	l := createLake(t, dir)
	require.EqualValues(t, 2, commitChange(t, l, Change{Add: []*File{writeNumbers(t, l, 0, Origin{}, 2)}}).Rows())
	require.NoError(t, l.Drop(context.Background(), "t"))
	left, err := l.store.List(tablesDir)
	require.NoError(t, err)
	require.Empty(t, left)
	after, err := original.store.List(tablesDir)
	require.NoError(t, err)
	require.True(t, slices.Equal(before, after))
}

func TestReadersSideBySideShareOneState(t *testing.T) {
	dir := t.TempDir()
	writer := createLake(t, dir)
	commitChange(t, writer, Change{Add: []*File{writeNumbers(t, writer, 1, Origin{}, 1)}})
	l, states := createLake(t, dir), make([]*Table, 16)
	var readers errgroup.Group
	for i := range states {
		readers.Go(func() (err error) {
			states[i], err = l.Find(t.Context(), "t")
			return err
		})
	}
	require.NoError(t, readers.Wait())
	require.Len(t, slices.Compact(states), 1)
}
