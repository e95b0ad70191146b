package lake

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/twmb/murmur3"

	"tarn/internal/schema"
)

const microsPerHour = schema.MicrosPerDay / 24

// specField is a partition field with its column as a field id, which is how files know it.
type specField struct {
	transform       schema.Transform
	source, buckets int
}

// tuple is a file's Iceberg partition: what all its rows have in common. The time's field comes first.
type tuple struct {
	fields []specField
	// values are nil, an int32 for the time and for buckets, or else an int64, bool, string or iceberg.Date.
	values []any
}

func specFields(def *schema.Table, fields []schema.PartitionField) (spec []specField) {
	for _, f := range fields {
		if f.Column == "" {
			f.Column = def.Roles.Time
		}
		spec = append(spec, specField{transform: f.Transform, source: def.Columns[def.Index(f.Column)].ID, buckets: f.Buckets})
	}
	return spec
}

// wholePartition is the tuple of a file that may hold any rows of a partition.
func wholePartition(def *schema.Table, partition int32) tuple {
	if def.Partition == schema.Unpartitioned {
		return tuple{}
	}
	return tuple{specFields(def, []schema.PartitionField{{Transform: schema.Transform(def.Partition)}}), []any{partition}}
}

func (t tuple) grain() schema.Grain {
	if len(t.fields) == 0 {
		return schema.Unpartitioned
	}
	return t.fields[0].transform.Grain()
}

// partition is the day or month that holds the tuple, which must not be of a longer span.
func (t tuple) partition(grain schema.Grain) int32 {
	if t.grain() == schema.Unpartitioned {
		return 0
	}
	number, _ := t.values[0].(int32)
	if t.fields[0].transform == schema.ByHour {
		return grain.Of(int64(number) * microsPerHour)
	}
	return grain.Of(t.grain().Start(number).UnixMicro())
}

// key is equal for equal tuples of the same fields.
func (t tuple) key() string { return fmt.Sprintf("%#v", t.values) }

func (t tuple) equal(other tuple) bool {
	return slices.Equal(t.fields, other.fields) && slices.Equal(t.values, other.values)
}

// mayHold is false only if no row of the tuple has this value in the column.
func (t tuple) mayHold(column schema.Column, value Value) bool {
	for i, f := range t.fields {
		switch {
		case f.source != column.ID:
		case f.transform == schema.ByBucket:
			return t.values[i] == f.apply(column.Type, value.Int, []byte(value.Text))
		case f.transform == schema.ByValue && column.Type == schema.Text: // its bounds are cut short
			return t.values[i] == value.Text
		}
	}
	return true
}

// apply gives the field's value for a column's, which is a number or a text as its type says.
func (f specField) apply(t schema.Type, number int64, text []byte) any {
	switch {
	case f.transform != schema.ByValue:
		return f.number(t, number, text)
	case t == schema.Bool:
		return number != 0
	case t == schema.Date:
		return iceberg.Date(number)
	case t == schema.Long:
		return number
	}
	return string(text)
}

// number is apply for the time's transforms and for buckets.
func (f specField) number(t schema.Type, number int64, text []byte) int32 {
	switch {
	case f.transform == schema.ByBucket:
		return Bucket(f.buckets, t, number, text)
	case f.transform == schema.ByHour:
		day := schema.Daily.Of(number)
		return day*24 + int32((number-int64(day)*schema.MicrosPerDay)/microsPerHour)
	case t == schema.Date:
		number *= schema.MicrosPerDay
	}
	return f.transform.Grain().Of(number)
}

// Bucket is Iceberg's bucket, of so many, for a number or a text as the type says.
func Bucket(buckets int, t schema.Type, number int64, text []byte) int32 {
	if t.Fixed() {
		text = binary.LittleEndian.AppendUint64(make([]byte, 0, 8), uint64(number))
	}
	return int32(murmur3.Sum32(text) & math.MaxInt32 % uint32(buckets))
}

func (f specField) iceberg(id int) iceberg.PartitionField {
	transforms := map[schema.Transform]iceberg.Transform{
		schema.ByHour: iceberg.HourTransform{}, schema.ByDay: iceberg.DayTransform{}, schema.ByMonth: iceberg.MonthTransform{},
		schema.ByValue: iceberg.IdentityTransform{}, schema.ByBucket: iceberg.BucketTransform{NumBuckets: f.buckets},
	}
	// The name must be valid in Avro, which a column's need not be, and no column has a capital.
	name := fmt.Sprintf("Tarn_%s_%d", f.transform, f.source)
	if f.transform == schema.ByBucket {
		name += fmt.Sprintf("_%d", f.buckets)
	}
	return iceberg.PartitionField{SourceIDs: []int{f.source}, FieldID: id, Name: name, Transform: transforms[f.transform]}
}

func fieldsOfSpec(spec *iceberg.PartitionSpec) (fields []specField) {
	for _, field := range spec.Fields() {
		f := specField{transform: schema.Transform(field.Transform.String()), source: field.SourceIDs[0]}
		switch transform := field.Transform.(type) {
		case iceberg.IdentityTransform:
			f.transform = schema.ByValue
		case iceberg.BucketTransform:
			f.transform, f.buckets = schema.ByBucket, transform.NumBuckets
		}
		fields = append(fields, f)
	}
	return fields
}

// readTuple takes the values of a manifest's entry, by partition field id.
func readTuple(spec *iceberg.PartitionSpec, fields []specField, values map[int]any) tuple {
	t := tuple{fields: fields, values: make([]any, len(fields))}
	for i, field := range spec.Fields() {
		t.values[i] = values[field.FieldID]
		switch value := t.values[i].(type) {
		case int:
			t.values[i] = int32(value)
		case iceberg.Date:
			if fields[i].transform == schema.ByDay {
				t.values[i] = int32(value)
			}
		}
	}
	return t
}
