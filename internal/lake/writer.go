package lake

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sort"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"tarn/internal/columnar"
	"tarn/internal/engine"
	"tarn/internal/schema"
)

const (
	// largestFileBytes is about where a Writer ends a file and starts another for the same tuple.
	largestFileBytes = 512 << 20
	// gatherRows is how many rows join a row group between two looks at its size.
	gatherRows = 8192
	// lookUpRows ends the row groups of a file that is sorted for look-ups, each of which decodes a whole group.
	lookUpRows = 7 * gatherRows
	// SyncingFiles is how many files may wait for the disk while their writer goes on.
	SyncingFiles = 16
)

// Writer takes rows in any order and makes the files of a table's layout: split by its partitioning, and sorted.
// Its memory does not grow with the rows. One goroutine uses it.
type Writer struct {
	ctx    context.Context //nolint:containedctx // Write is passed as a function of a batch alone
	lake   *Lake
	table  string
	def    *schema.Table
	fields []specField
	sorter sorter

	origin   Origin // its mark is what the files so far have left over
	unfiled  int64  // rows that no file has taken yet
	file     *FileWriter
	room     int64 // rows that the file may still take
	tupleKey sortKeys
	group    *columnar.Batch

	closers errgroup.Group
	mu      sync.Mutex
	files   []*File
}

// NewWriter starts files of a table, which need not exist yet. origin is as for NewFile: the files share it out, so
// its rows must be of one partition.
func (l *Lake) NewWriter(ctx context.Context, table string, def *schema.Table, origin Origin) *Writer {
	w := &Writer{
		ctx: ctx, lake: l, table: table, def: def, fields: specFields(def, def.PartitionFields()), origin: origin, group: columnar.NewBatch(def.Columns),
		sorter: sorter{
			columns: def.Columns, scratchDir: l.ScratchDir(), limit: sortBytes,
			held: columnar.NewBatch(def.Columns), spare: columnar.NewBatch(def.Columns),
		},
	}
	for _, f := range w.fields {
		w.sorter.parts = append(w.sorter.parts, keyPart{f, slices.IndexFunc(def.Columns, func(c schema.Column) bool { return c.ID == f.source })})
	}
	for _, name := range def.Sort {
		w.sorter.parts = append(w.sorter.parts, keyPart{specField{transform: schema.ByValue}, def.Index(name)})
	}
	w.closers.SetLimit(SyncingFiles)
	return w
}

// Write takes a batch of the table's columns, and keeps no reference to it.
func (w *Writer) Write(batch *columnar.Batch) error {
	if time := w.def.Roles.Time; w.def.Partition != schema.Unpartitioned && len(batch.Vectors[w.def.Index(time)].Numbers) < batch.Rows {
		return fmt.Errorf("a row for %s has no time: its %s is null", w.table, time)
	}
	if err := w.ctx.Err(); err != nil || batch.Rows == 0 {
		return err
	}
	return w.sorter.add(batch)
}

// Close writes the files and makes them durable. They belong to no table until a commit adds them. If it fails, none is left.
func (w *Writer) Close() ([]*File, error) {
	defer w.sorter.close()
	w.unfiled = w.sorter.rows
	err := w.sorter.finish(w.ctx, w.take)
	if err == nil {
		err = w.endFile()
	}
	if err = errors.Join(err, w.closers.Wait()); err != nil {
		w.Abort()
		return nil, err
	}
	return w.files, nil
}

// Abort gives the rows up.
func (w *Writer) Abort() {
	if w.sorter.close(); w.file != nil {
		w.file.Abort()
	}
	w.lake.Discard(w.files...)
	w.file, w.files = nil, nil
}

// take files rows, which come in order.
func (w *Writer) take(rows []int32) error {
	for len(rows) > 0 {
		outside := func(i int) bool { return !bytes.HasPrefix(w.sorter.keys.at(rows[i]), w.tupleKey.data) }
		if w.room == 0 || outside(0) {
			if err := w.startFile(rows[:1]); err != nil {
				return err
			}
		}
		n := sort.Search(min(len(rows), gatherRows, batchRows-w.group.Rows, int(w.room)), outside)
		w.sorter.gatherer.Gather(w.group, rows[:n])
		rows, w.room, w.unfiled = rows[n:], w.room-int64(n), w.unfiled-int64(n)
		if w.group.Rows == batchRows || w.group.Bytes() >= batchBytes || w.group.Rows >= lookUpRows && w.sortedByKey() {
			if err := w.endGroup(); err != nil {
				return err
			}
		}
	}
	return nil
}

// sortedByKey reports whether the order starts with a text that hardly repeats in this row group, as an id does.
func (w *Writer) sortedByKey() bool {
	if len(w.def.Sort) == 0 {
		return false
	}
	v := &w.group.Vectors[w.def.Index(w.def.Sort[0])]
	changes := 0
	for i := 1; i < len(v.Codes); i++ {
		if v.Codes[i] != v.Codes[i-1] && !bytes.Equal(v.Texts.At(v.Codes[i]), v.Texts.At(v.Codes[i-1])) {
			changes++
		}
	}
	return 2*changes > w.group.Rows
}

func (w *Writer) startFile(firstRow []int32) error {
	if err := errors.Join(w.ctx.Err(), w.endFile()); err != nil {
		return err
	}
	parts := w.sorter.parts[:len(w.fields)]
	w.sorter.gatherer.Gather(w.group, firstRow)
	w.tupleKey.fill(w.group, parts)
	t := tuple{fields: w.fields, values: make([]any, len(parts))}
	for i, part := range parts {
		if v := &w.group.Vectors[part.column]; v.Valid[0] != 0 {
			number, text := valueAt(v, 0)
			t.values[i] = part.apply(v.Type, number, text)
		}
	}
	w.group.Reset()
	w.room = math.MaxInt32
	if spilled := w.sorter.spilled; spilled.Rows > 0 {
		w.room = largestFileBytes/(1+spilled.Bytes/spilled.Rows) + 1
	}
	// Each file has a mark of its own, so that the loss of any shows. The last makes up the sum.
	origin := w.origin
	if last := w.unfiled <= w.room && bytes.HasPrefix(w.sorter.lastKey, w.tupleKey.data); origin.Last > 0 && !last {
		origin.Mark = rand.Uint64()
		w.origin.Mark -= origin.Mark
	}
	var err error
	w.file, err = w.lake.newFile(w.table, w.def, t, origin)
	return err
}

func (w *Writer) endGroup() error {
	defer w.group.Reset()
	return w.file.Write(w.group)
}

func (w *Writer) endFile() error {
	if w.file == nil {
		return nil
	}
	if err := w.endGroup(); err != nil {
		return err
	}
	out := w.file
	w.file = nil
	w.closers.Go(func() error {
		f, err := out.Close()
		if err == nil {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.files = append(w.files, f)
		}
		return err
	})
	return nil
}

// Scannable casts the columns of a query, by position, to what SelectBatches takes for those of def.
func Scannable(def *schema.Table, query string) string {
	list := make([]string, len(def.Columns))
	for i, c := range def.Columns {
		list[i] = fmt.Sprintf("#%d::%s", i+1, scanType(c.Type))
	}
	return "SELECT " + strings.Join(list, ", ") + " FROM (\n" + query + "\n)"
}

// WriteSelect writes the rows of a query as files of a table's layout. The query gives the columns of def by position,
// and its rows in any order. origin is as for NewWriter. Memory does not grow with the rows.
func (l *Lake) WriteSelect(ctx context.Context, s *engine.Session, table string, def *schema.Table, query string, origin Origin) ([]*File, error) {
	w := l.NewWriter(ctx, table, def, origin)
	if err := SelectBatches(ctx, s, Scannable(def, query), columnar.NewBatch(def.Columns), w.Write); err != nil {
		w.Abort()
		return nil, err
	}
	return w.Close()
}
