package lake

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"path"
	"strings"
	"sync"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/zeebo/xxh3"

	"tarn/internal/columnar"
)

// File is a Parquet file of rows, or of the positions of deleted rows in one such file.
type File struct {
	Name        string // in the lake's Store
	Rows, Bytes int64
	Partition   int32
	// Sequence is the number of the commit that added the file, and 0 until then.
	Sequence int64
	// Deletes never list a position twice.
	Deletes []*File

	tuple  tuple
	order  []int    // the field ids that it is sorted by, until the file is committed
	target string   // of a delete file, the data file's name
	entry  *listing // nil until the file is committed
	stats  func() *fileStats
	spoilt []int // the row groups that a salvage passes over
}

// listing is the rest of a file's entry in a manifest. The library's own form of that takes ten times the memory.
type listing struct {
	location     string
	snapshot     int64
	fileSequence *int64
	order        *int
	deletes      bool
}

// ColumnStats are what a manifest says about one column of a file.
type ColumnStats struct {
	Nulls, NaNs, Bytes int64
	// Low and High bound the values, in Iceberg's binary form. They are nil when there are none, or for binary columns.
	Low, High []byte
}

// Stats describes a column by its field id. A file that lacks the column has only nulls in it.
func (f *File) Stats(id int) ColumnStats {
	if stats, ok := f.stats().find(id); ok {
		return stats
	}
	return ColumnStats{Nulls: f.Rows}
}

// LiveRows counts the rows that are not deleted.
func (f *File) LiveRows() int64 {
	rows := f.Rows
	for _, d := range f.Deletes {
		rows -= d.Rows
	}
	return rows
}

func (f *File) isDelete() bool {
	return f.target != "" || f.entry != nil && f.entry.deletes
}

// Origin says which commits a file's rows came from, so that derived data can tell whether it covers them.
type Origin struct {
	First, Last int64 // sequence numbers
	// Mark identifies the rows. Marks add up: the files that replace some others, with the same live rows, have the
	// same sum as those and their deletes.
	Mark uint64
}

// A file's name is [PARTITION_][FIRST-LAST-MARK-]RANDOM.parquet. It has an origin if it took over earlier files' rows.
const (
	labelEnd     = "_"
	originFormat = "%d-%d-%x-"
)

// Origin of a committed file.
func (f *File) Origin() Origin {
	base := path.Base(f.Name)
	base = base[strings.LastIndex(base, labelEnd)+1:]
	var o Origin
	if strings.Count(base, "-") == strings.Count(originFormat, "-") {
		if _, err := fmt.Sscanf(base, originFormat, &o.First, &o.Last, &o.Mark); err == nil {
			return o
		}
	}
	return Origin{First: f.Sequence, Last: f.Sequence, Mark: xxh3.HashString(base)}
}

// OriginOf is the joint origin of committed files and their deletes.
func OriginOf(files ...*File) Origin {
	var joint Origin
	for _, f := range files {
		for _, o := range []Origin{f.Origin(), OriginOf(f.Deletes...)} {
			if o.Last > 0 && (joint.First == 0 || o.First < joint.First) {
				joint.First = o.First
			}
			joint.Last, joint.Mark = max(joint.Last, o.Last), joint.Mark+o.Mark
		}
	}
	return joint
}

func uniqueName() string { return strings.ToLower(rand.Text()) }

func committedFile(entry iceberg.ManifestEntry, spec *iceberg.PartitionSpec, fields []specField) *File {
	data := entry.DataFile()
	f := &File{
		Name: nameAt(data.FilePath()), Rows: data.Count(), Bytes: data.FileSizeBytes(),
		Sequence: entry.SequenceNum(), tuple: readTuple(spec, fields, data.Partition()),
		stats: sync.OnceValue(func() *fileStats { return listedStats(data) }),
		entry: &listing{
			location: data.FilePath(), snapshot: entry.SnapshotID(), deletes: data.ContentType() != iceberg.EntryContentData,
			fileSequence: cloned(entry.FileSequenceNum()), order: cloned(data.SortOrderID()),
		},
	}
	f.Partition = f.tuple.partition(f.tuple.grain())
	if data.ContentType() == iceberg.EntryContentPosDeletes {
		// The library's version 2 manifests have no referenced_data_file, and equal bounds say the same.
		if paths := f.Stats(deletedPathID); bytes.Equal(paths.Low, paths.High) {
			f.target = nameAt(string(paths.Low))
		}
	}
	return f
}

// cloned keeps a field from holding its whole entry in memory.
func cloned[T any](field *T) *T {
	if field == nil {
		return nil
	}
	return new(*field)
}

func writtenStats(s columnar.Stats) ColumnStats {
	stats := ColumnStats{Nulls: s.Nulls, NaNs: s.NaNs, Bytes: s.Bytes}
	if low, high, ok := s.Bounds(); ok {
		stats.Low, stats.High = low, high
	}
	return stats
}

// dataFile is the file as a manifest lists it.
func (l *Lake) dataFile(f *File, spec iceberg.PartitionSpec, metadata table.Metadata) (iceberg.DataFile, error) {
	entry := f.entry
	if entry == nil {
		entry = &listing{location: l.location(f.Name), order: new(findOrder(metadata, f.order))}
	}
	content, partition := iceberg.EntryContentData, map[int]any{}
	if f.isDelete() {
		content = iceberg.EntryContentPosDeletes
	}
	for i, field := range spec.Fields() {
		partition[field.FieldID] = f.tuple.values[i]
	}
	b, err := iceberg.NewDataFileBuilder(spec, content, entry.location, iceberg.ParquetFile, partition, nil, nil, f.Rows, f.Bytes)
	if err != nil {
		return nil, err
	}
	if !f.isDelete() && entry.order != nil {
		b.SortOrderID(*entry.order)
	}
	sizes, values, nulls, nans := map[int]int64{}, map[int]int64{}, map[int]int64{}, map[int]int64{}
	lows, highs := map[int][]byte{}, map[int][]byte{}
	for _, c := range f.stats().columns {
		id, s := int(c.id), f.stats().unpack(c)
		sizes[id], values[id], nulls[id], nans[id] = s.Bytes, f.Rows, s.Nulls, s.NaNs
		if s.Low != nil {
			lows[id], highs[id] = s.Low, s.High
		}
	}
	return b.ColumnSizes(sizes).ValueCounts(values).NullValueCounts(nulls).NaNValueCounts(nans).
		LowerBoundValues(lows).UpperBoundValues(highs).Build(), nil
}

// bare is the file without its statistics. They are most of an entry, and no reader needs those of a removed file.
func (f *File) bare() *File {
	bare := *f
	bare.stats = func() *fileStats { return &fileStats{} }
	return &bare
}
