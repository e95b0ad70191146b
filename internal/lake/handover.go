package lake

import (
	"github.com/apache/iceberg-go"

	"tarn/internal/schema"
)

// Handover is a data file that no commit has added, as JSON can carry it to the process that will.
type Handover struct {
	Name        string
	Rows, Bytes int64
	Partition   int32
	Order       []int
	Tuple       []handedField
	Stats       map[int]ColumnStats
}

// handedField has at most one value, in the type that a tuple has for it.
type handedField struct {
	Transform       schema.Transform
	Source, Buckets int
	Int             *int32
	Long            *int64
	Bool            *bool
	Text            *string
	Date            *iceberg.Date
}

// Hand describes files that this process has written.
func Hand(files []*File) []Handover {
	handed := make([]Handover, len(files))
	for i, f := range files {
		h := Handover{Name: f.Name, Rows: f.Rows, Bytes: f.Bytes, Partition: f.Partition, Order: f.order, Stats: map[int]ColumnStats{}}
		for _, c := range f.stats().columns {
			h.Stats[int(c.id)] = f.stats().unpack(c)
		}
		for at, field := range f.tuple.fields {
			v := f.tuple.values[at]
			h.Tuple = append(h.Tuple, handedField{field.transform, field.source, field.buckets,
				ifOf[int32](v), ifOf[int64](v), ifOf[bool](v), ifOf[string](v), ifOf[iceberg.Date](v)})
		}
		handed[i] = h
	}
	return handed
}

func ifOf[T any](value any) *T {
	if typed, ok := value.(T); ok {
		return &typed
	}
	return nil
}

func (h handedField) value() any {
	switch {
	case h.Int != nil:
		return *h.Int
	case h.Long != nil:
		return *h.Long
	case h.Bool != nil:
		return *h.Bool
	case h.Text != nil:
		return *h.Text
	case h.Date != nil:
		return *h.Date
	}
	return nil
}

// Receive gives the files that another process has written, as if this one had.
func Receive(handed []Handover) []*File {
	files := make([]*File, len(handed))
	for i, h := range handed {
		f := &File{Name: h.Name, Rows: h.Rows, Bytes: h.Bytes, Partition: h.Partition, order: h.Order}
		f.setStats(h.Stats)
		for _, field := range h.Tuple {
			f.tuple.fields = append(f.tuple.fields, specField{field.Transform, field.Source, field.Buckets})
			f.tuple.values = append(f.tuple.values, field.value())
		}
		files[i] = f
	}
	return files
}
