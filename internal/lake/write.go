package lake

import (
	"errors"
	"fmt"

	"tarn/internal/columnar"
	"tarn/internal/schema"
	"tarn/internal/storage"
)

// FileWriter writes one data file. The file belongs to no table until a commit adds it.
type FileWriter struct {
	*columnar.Writer
	lake    *Lake
	out     storage.Writer
	columns []schema.Column
	file    File
}

// NewFile starts a data file of a table, which need not exist yet. Every column of def has its field id.
// A file that takes over the rows of others is given their origin; any other, the zero Origin.
// The caller sorts the rows. The file is not split any further: NewWriter does both.
func (l *Lake) NewFile(table string, def *schema.Table, partition int32, origin Origin) (*FileWriter, error) {
	return l.newFile(table, def, wholePartition(def, partition), origin)
}

func (l *Lake) newFile(table string, def *schema.Table, t tuple, origin Origin) (*FileWriter, error) {
	base := uniqueName() + ".parquet"
	if origin != (Origin{}) {
		base = fmt.Sprintf(originFormat, origin.First, origin.Last, origin.Mark) + base
	}
	if grain := t.grain(); grain != schema.Unpartitioned {
		base = grain.Label(t.partition(grain)) + labelEnd + base
	}
	name := fileName(table, dataDir, base)
	create := l.store.Create
	if l.remote != nil {
		create = l.remote.cache.CreateAhead
	}
	file, err := create(name)
	if err != nil {
		return nil, err
	}
	out := storage.SyncEarly(file)
	w := columnar.NewWriter(out, def)
	w.Seal(base)
	return &FileWriter{
		Writer: w, lake: l, out: out, columns: def.Columns,
		file: File{Name: name, Partition: t.partition(def.Partition), tuple: t, order: orderIDs(def)},
	}, nil
}

// Close finishes the file and makes it durable, or for S3 leaves that for its commit to await. If that fails, the file is removed.
func (w *FileWriter) Close() (*File, error) {
	summary, err := w.Writer.Close()
	if err = errors.Join(err, w.out.Close()); err != nil {
		w.lake.Discard(&w.file)
		return nil, fmt.Errorf("write %s: %w", w.file.Name, err)
	}
	stats := map[int]ColumnStats{}
	for i, s := range summary.Columns {
		stats[w.columns[i].ID] = writtenStats(s)
	}
	file := w.file
	file.Rows, file.Bytes = summary.Rows, summary.Bytes
	file.setStats(stats)
	return &file, nil
}

// Abort gives the file up.
func (w *FileWriter) Abort() {
	_ = w.out.Close() // its bytes no longer matter
	w.lake.Discard(&w.file)
}

// Discard removes files that were never offered to a commit. What it misses, a sweep removes.
func (l *Lake) Discard(files ...*File) {
	var names []string
	for _, f := range files {
		names = append(names, f.Name)
	}
	_ = l.removeAll(names)
}

// Iceberg's field ids for position deletes.
const (
	deletedPathID     = 2147483546
	deletedPositionID = 2147483545
)

var deletesDef = schema.Table{
	Columns: []schema.Column{
		{ID: deletedPathID, Name: "file_path", Type: schema.Text, Required: true},
		{ID: deletedPositionID, Name: "pos", Type: schema.Long, Required: true},
	},
	Sort: []string{"file_path", "pos"},
}

// WriteDeletes writes a file that deletes live rows, by ascending position, from one of the table's files.
func (t *Table) WriteDeletes(target *File, positions []int64) (*File, error) {
	return t.writeDeletes(target, positions, Origin{})
}

func (t *Table) writeDeletes(target *File, positions []int64, origin Origin) (*File, error) {
	w, err := t.lake.newFile(t.Name, &deletesDef, target.tuple, origin)
	if err != nil {
		return nil, err
	}
	location := []byte(t.lake.location(target.Name))
	if target.entry != nil {
		location = []byte(target.entry.location)
	}
	batch := columnar.NewBatch(deletesDef.Columns)
	batch.Grow(len(positions))
	for row, position := range positions {
		batch.Vectors[0].SetText(row, location)
		batch.Vectors[1].SetNumber(row, position)
	}
	if err := w.Write(batch); err != nil {
		w.Abort()
		return nil, err
	}
	f, err := w.Close()
	if err != nil {
		return nil, err
	}
	f.target, f.Partition = target.Name, target.Partition
	// Other engines match deletes to their file by these bounds, so they are not cut short.
	f.setStats(map[int]ColumnStats{
		deletedPathID: {Bytes: f.Stats(deletedPathID).Bytes, Low: location, High: location}, deletedPositionID: f.Stats(deletedPositionID),
	})
	return f, nil
}
