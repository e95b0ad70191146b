package schema

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Transform says how a column's values divide rows among files.
type Transform string

// The transforms. The first three are of the time column, in UTC.
const (
	ByHour   Transform = "hour"
	ByDay    Transform = "day"
	ByMonth  Transform = "month"
	ByValue  Transform = "value"
	ByBucket Transform = "bucket"
)

// The limits on layouts. docs/definitions/layouts.md states them for users.
const (
	// MaxBuckets bounds one bucket(N, column). Each bucket is a file in every partition.
	MaxBuckets = 1 << 16
	// MaxLayoutFields bounds the parts of a partitioning, and those of an order. Every row is sorted by all of them.
	MaxLayoutFields = 16
)

// Grain is the partition that holds a file of this transform: an hour lies within a day.
func (t Transform) Grain() Grain {
	switch t {
	case ByHour, ByDay:
		return Daily
	case ByMonth:
		return Monthly
	default:
		return Unpartitioned
	}
}

// PartitionField is one part of a partitioning.
type PartitionField struct {
	Transform Transform
	// Column is empty for the time's transforms.
	Column  string
	Buckets int
}

// String is the field as a definition has it.
func (f PartitionField) String() string {
	switch {
	case f.Transform == ByBucket:
		return fmt.Sprintf("bucket(%d, %s)", f.Buckets, f.Column)
	case f.Transform != ByValue:
		return string(f.Transform)
	case Transform(strings.ToLower(f.Column)).Grain() != Unpartitioned || f.Column == NoColumn:
		return "value(" + f.Column + ")"
	}
	return f.Column
}

// MarshalText implements encoding.TextMarshaler.
func (f PartitionField) MarshalText() ([]byte, error) { return []byte(f.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (f *PartitionField) UnmarshalText(text []byte) (err error) {
	*f, err = ParsePartitionField(string(text))
	return err
}

var (
	bucketField = regexp.MustCompile(`^(?i:bucket)\s*\(\s*(\d+)\s*,([^(),]*)\)$`)
	valueField  = regexp.MustCompile(`^(?i:value)\s*\(([^(),]*)\)$`)
	listItem    = regexp.MustCompile(`(?:[^,(]|\([^)]*\)?)+`)
)

// ParsePartitionField reads hour, day, month, a column, value(column) or bucket(N, column).
func ParsePartitionField(text string) (PartitionField, error) {
	text = strings.TrimSpace(text)
	if t := Transform(strings.ToLower(text)); t.Grain() != Unpartitioned {
		return PartitionField{Transform: t}, nil
	}
	if m := valueField.FindStringSubmatch(text); m != nil && strings.TrimSpace(m[1]) != "" {
		return PartitionField{Transform: ByValue, Column: strings.TrimSpace(m[1])}, nil
	}
	if m := bucketField.FindStringSubmatch(text); m != nil && strings.TrimSpace(m[2]) != "" {
		n, err := strconv.Atoi(m[1])
		if err != nil || n < 2 || n > MaxBuckets {
			return PartitionField{}, fmt.Errorf("%s: the number of buckets must be from 2 to %d", text, MaxBuckets)
		}
		return PartitionField{Transform: ByBucket, Column: strings.TrimSpace(m[2]), Buckets: n}, nil
	}
	if text == "" || strings.ContainsAny(text, "(),") {
		return PartitionField{}, fmt.Errorf("%q is no partition: use hour, day, month, a column, or bucket(N, column)", text)
	}
	return PartitionField{Transform: ByValue, Column: text}, nil
}

// ParsePartition reads fields that commas separate. The result is not nil; "none" has no fields.
func ParsePartition(text string) ([]PartitionField, error) {
	fields := []PartitionField{}
	for _, item := range SplitList(text) {
		f, err := ParsePartitionField(item)
		if err != nil {
			return nil, err
		}
		if f.Column == "" && slices.ContainsFunc(fields, func(other PartitionField) bool { return other.Column == "" }) {
			return nil, errors.New("give only one of hour, day and month")
		}
		fields = append(fields, f)
	}
	return fields, nil
}

// SplitList cuts a partitioning or an order at the commas outside brackets. The result is not nil; "none" is empty.
func SplitList(text string) []string {
	items := []string{}
	for _, item := range listItem.FindAllString(text, -1) {
		if item = strings.TrimSpace(item); item != "" && item != NoColumn {
			items = append(items, item)
		}
	}
	return items
}

// FieldNames are the fields as a definition has them.
func FieldNames(fields []PartitionField) []string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.String()
	}
	return names
}

// Partitionable reports whether values of this type can divide files. Equal doubles and times are too rare.
func (t Type) Partitionable(by Transform) bool {
	return t == Text || t == Long || t == Date || t == Bool && by == ByValue
}

// Order is how files are sorted unless a definition says otherwise.
func (r Roles) Order() []string {
	order := slices.DeleteFunc([]string{r.App, r.Event, r.Time}, func(name string) bool { return name == "" })
	if len(order) == 0 {
		return nil // as it is read back
	}
	return order
}

// PartitionFields say how new rows are divided among files. The time's field, if there is one, comes first.
func (t *Table) PartitionFields() []PartitionField {
	if t.Split != nil || t.Partition == Unpartitioned {
		return t.Split
	}
	return []PartitionField{{Transform: Transform(t.Partition)}}
}

// SetPartition takes fields in the form of PartitionFields.
func (t *Table) SetPartition(fields []PartitionField) {
	t.Partition, t.Split = Unpartitioned, fields
	if len(fields) > 0 {
		t.Partition = fields[0].Transform.Grain()
	}
	if len(fields) == 0 || len(fields) == 1 && fields[0].Transform == ByDay {
		t.Split = nil
	}
}

// PartitionedBy reports whether a column's values or their hashes divide the files.
func (t *Table) PartitionedBy(column string) bool {
	return slices.ContainsFunc(t.Split, func(f PartitionField) bool { return f.Column == column })
}

// PlainLayout reports whether a day's rows in the roles' order make a file of this table.
func (t *Table) PlainLayout() bool {
	order := t.Roles.Order()
	return t.Split == nil && slices.Equal(t.Sort, order[:min(len(order), len(t.Sort))])
}

// Lay gives the table a layout, where nil is the default. Columns that the table lacks, or whose type does not suit,
// are passed over: a later load may bring them. A table with a time is always partitioned by it.
func (t *Table) Lay(partition []PartitionField, sort []string) {
	typeOf := func(name string) Type {
		if i := t.Index(name); i >= 0 {
			return t.Columns[i].Type
		}
		return Unknown
	}
	var fields []PartitionField
	var span Transform
	for _, f := range partition {
		if f.Column == "" {
			span = f.Transform
		} else if typeOf(f.Column).Partitionable(f.Transform) {
			fields = append(fields, f)
		}
	}
	if t.Roles.Time != "" {
		fields = slices.Insert(fields, 0, PartitionField{Transform: cmp.Or(span, ByDay)})
	}
	if !slices.Equal(fields, t.PartitionFields()) {
		t.SetPartition(fields)
	}
	if t.Sort = nil; sort == nil {
		t.Sort = t.Roles.Order()
	}
	for _, name := range sort {
		if typeOf(name) != Unknown {
			t.Sort = append(t.Sort, name)
		}
	}
}

// CheckLayout gives a layout with its columns under the table's names. An open table has no rows yet, so it need not
// have the columns. Errors are of type *Fault.
func (t *Table) CheckLayout(partition []PartitionField, sort []string, open bool) ([]PartitionField, []string, error) {
	partition, sort = slices.Clone(partition), slices.Clone(sort)
	for i := range partition {
		if err := t.checkField(&partition[i], partition[:i], open); err != nil {
			return nil, nil, &Fault{Part: Part{Key: "partition"}, Err: err}
		}
	}
	for i := range sort {
		c, err := t.layoutColumn(sort[i], i, open)
		if sort[i] = c.Name; err == nil && slices.Contains(sort[:i], c.Name) {
			err = fmt.Errorf("the column %s is there twice", c.Name)
		}
		if err != nil {
			return nil, nil, &Fault{Part: Part{Key: "sort"}, Err: err}
		}
	}
	return partition, sort, nil
}

func (t *Table) checkField(f *PartitionField, earlier []PartitionField, open bool) error {
	if f.Column == "" {
		if t.Roles.Time == "" && (!open || t.Declared.Roles.Time == NoColumn) {
			return fmt.Errorf("%s needs a table with a time column", f)
		}
		return nil
	}
	c, err := t.layoutColumn(f.Column, len(earlier), open)
	switch f.Column = c.Name; {
	case err != nil:
		return err
	case c.Name == t.Roles.Time:
		return fmt.Errorf("%s is the time: use hour, day or month", c.Name)
	case c.Type != Unknown && !c.Type.Partitionable(f.Transform):
		return fmt.Errorf("%s is of type %s: values can be text, long, date or boolean, and buckets all but boolean", c.Name, c.Type)
	case slices.ContainsFunc(earlier, func(other PartitionField) bool { return other.Column == c.Name }):
		return fmt.Errorf("the column %s is there twice", c.Name)
	}
	return nil
}

func (t *Table) layoutColumn(spelling string, place int, open bool) (Column, error) {
	c, err := t.Column(spelling)
	switch {
	case place >= MaxLayoutFields:
		return c, fmt.Errorf("there can be %d parts at most", MaxLayoutFields)
	case ColumnName(spelling) == SourceColumn || ColumnName(spelling) == ExtraColumn:
		return c, fmt.Errorf("%s is Tarn's own column", spelling)
	case err != nil && open:
		return Column{Name: ColumnName(spelling)}, nil
	}
	return c, err
}

// SettleLayout takes up a declared layout, as far as the columns allow by now.
func (t *Table) SettleLayout() {
	if d := &t.Declared; d.Partition != nil || d.Sort != nil {
		t.Lay(d.Partition, d.Sort)
	}
}
