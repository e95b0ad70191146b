package derive

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"tarn/internal/schema"
	"tarn/internal/sketch"
	"tarn/internal/source"
)

// foreignColumns are the columns of a sketch table, in a batch that another program wrote.
type foreignColumns struct {
	arrays  [sketchColumn + 1]arrow.Array // nil where the file has none
	folders [sketchColumn + 1]label       // what the file's path says instead
}

type byteArray interface{ Value(row int) []byte }

// findColumns takes a column that is nowhere as null, unless the file has one that it does not know, and may be that.
func findColumns(f source.File, batch arrow.RecordBatch) (c foreignColumns, err error) {
	var unknown, missing []string
	for i, field := range batch.Schema().Fields() {
		if at := sketchesDef.Index(strings.ToLower(field.Name)); at >= 0 {
			c.arrays[at] = batch.Column(i)
		} else {
			unknown = append(unknown, field.Name)
		}
	}
	for at, column := range sketchesDef.Columns {
		if i := slices.IndexFunc(f.Columns, func(c source.Column) bool { return strings.EqualFold(c.Name, column.Name) }); i >= 0 {
			c.folders[at] = labelOf(f.Columns[i].Value)
		} else if c.arrays[at] == nil && (column.Required || len(unknown) > 0) && !strings.Contains(f.Path, "/"+column.Name+"="+source.HiveNull) {
			missing = append(missing, column.Name)
		}
	}
	if len(missing) > 0 {
		return c, fmt.Errorf("it lacks %s: sketches have the columns %s, in the file or in folders such as date=2024-04-01",
			strings.Join(missing, ", "), strings.Join(sketchesDef.ColumnNames(), ", "))
	}
	if _, ok := c.arrays[sketchColumn].(byteArray); !ok {
		return c, errors.New("the column sketch is not binary")
	}
	return c, nil
}

func (c *foreignColumns) label(column, row int) label {
	values := c.arrays[column]
	switch bytes, isBinary := values.(byteArray); {
	case values == nil:
		return c.folders[column]
	case values.IsNull(row):
		return null
	case isBinary: // as older writers store text
		return labelOf(bytes.Value(row))
	}
	return labelOf(values.ValueStr(row))
}

// row checks a row, and gives it in the form that Tarn stores.
func (c *foreignColumns) row(i int) (sketchRow, error) {
	date := c.label(dateColumn, i)
	if date == null || c.arrays[sketchColumn].IsNull(i) {
		return sketchRow{}, errors.New("its date or its sketch is null")
	}
	day, err := ParseDay(date.text())
	if err != nil {
		return sketchRow{}, err
	}
	k := key{app: c.label(appColumn, i), event: c.label(eventColumn, i), attr: c.label(attrColumn, i), value: c.label(valueColumn, i), day: day}
	switch empty := labelOf(""); {
	case !utf8.ValidString(string(k.app + k.event + k.attr + k.value)):
		return sketchRow{}, errors.New("its text is not UTF-8")
	case k.attr > empty:
		k.attr = labelOf(schema.ColumnName(k.attr.text()))
	case k.value > empty:
		return sketchRow{}, fmt.Errorf("it has the attr_value %q but no attr_key", k.value.text())
	default:
		k.attr, k.value = null, null
	}
	users, err := sketch.Decode(c.arrays[sketchColumn].(byteArray).Value(i))
	return sketchRow{key: k, encoded: users.Trim(sketch.Entries).Append(nil)}, err
}

// ParseDay numbers a day such as 2024-04-01 from 1970.
func ParseDay(text string) (int32, error) {
	day, err := time.Parse(time.DateOnly, text)
	if err != nil {
		return 0, fmt.Errorf("%q is not a day such as 2024-04-01", text)
	}
	return schema.Daily.Of(day.UnixMicro()), nil
}
