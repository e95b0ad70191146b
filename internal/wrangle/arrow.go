package wrangle

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"tarn/internal/clock"
	"tarn/internal/schema"
)

// arrowColumn treats values as JSON with the same content would be treated, but keeps numbers and times as words.
func (w *Worker) arrowColumn(parent *field, about arrow.Field, values arrow.Array, depth int) arrowColumn {
	f := w.child(parent, validText([]byte(about.Name)))
	c := arrowColumn{field: f, values: values}
	if values.NullN() > 0 {
		c.valid = values.NullBitmapBytes()
	}
	if id, _ := about.Metadata.GetValue("PARQUET:field_id"); id == strconv.Itoa(int96ID) {
		c.value = func(row int) {
			// Nanoseconds of the day, then the Julian day, in UTC.
			const julian1970 = 2440588
			value := values.(*array.FixedSizeBinary).Value(row)
			day := int64(int32(binary.LittleEndian.Uint32(value[8:]))) - julian1970
			w.putWord(f, kindTimestamp, isTime, day*schema.MicrosPerDay+word(value)/1000)
		}
		return c
	}
	switch a := values.(type) {
	case *array.Int64:
		c.value = func(row int) { w.putWord(f, kindLong, integerClass(a.Value(row)), a.Value(row)) }
	case *array.Int32:
		c.value = func(row int) { w.putWord(f, kindLong, isInteger, int64(a.Value(row))) }
	case *array.Float64:
		c.value = func(row int) {
			w.putWord(f, kindDouble, doubleClass(a.Value(row)), int64(math.Float64bits(a.Value(row))))
		}
	case *array.Date32:
		c.value = func(row int) { w.putWord(f, kindDate, isDate, int64(a.Value(row))) }
	case *array.Timestamp:
		t := a.DataType().(*arrow.TimestampType)
		c.value = func(row int) {
			written := clock.Stamp{Micros: a.Value(row).ToTime(t.Unit).UnixMicro(), Zoned: t.TimeZone != ""}
			w.putWord(f, kindTimestamp, isTime, written.In(w.wrangler.zone))
		}
	case *array.Boolean:
		no, yes := slices.Grow([]byte("false"), padding), slices.Grow([]byte("true"), padding)
		c.value = func(row int) {
			if a.Value(row) {
				w.put(f, kindLiteral, isBool, yes)
			} else {
				w.put(f, kindLiteral, isBool, no)
			}
		}
	case *array.String:
		text, offsets := a.ValueBytes(), a.ValueOffsets()
		valid := isASCII(text)
		c.value = func(row int) {
			value := text[offsets[row]-offsets[0] : offsets[row+1]-offsets[0]]
			if !valid {
				value = validText(value)
			}
			w.put(f, kindString, stringClass(value), value)
		}
	case *array.Struct:
		members := make([]arrowColumn, a.NumField())
		for i, member := range a.DataType().(*arrow.StructType).Fields() {
			members[i] = w.arrowColumn(f, member, a.Field(i), depth+1)
		}
		c.value = func(row int) {
			for i := range members {
				members[i].put(w, row)
			}
		}
	default:
		var text []byte
		c.value = func(row int) {
			text = slices.Grow(append(appendArrow(text[:0], values, row), '\n'), padding)
			if len(text) > schema.MaxRecordBytes {
				w.problem = tooLong
			} else {
				w.value(text[:len(text)+padding], 0, f, depth)
			}
		}
	}
	return c
}

func isASCII(text []byte) bool { return utf8.RuneCount(text) == len(text) && utf8.Valid(text) }

// appendArrow appends one value as JSON.
func appendArrow(dst []byte, values arrow.Array, row int) []byte {
	if values.IsNull(row) || values.DataType().ID() == arrow.NULL {
		return append(dst, "null"...)
	}
	switch a := values.(type) {
	case *array.Struct:
		members := make([]arrow.Array, a.NumField())
		for i := range members {
			members[i] = a.Field(i)
		}
		return appendArrowObject(dst, a.DataType().(*arrow.StructType).Fields(), members, row)
	case *array.Map:
		start, end := a.ValueOffsets(row)
		return appendJoined(dst, "{}", int(start), int(end), func(dst []byte, i int) []byte {
			key := appendArrow(nil, a.Keys(), i)
			if key[0] != '"' {
				key = appendQuoted(nil, string(key))
			}
			return appendArrow(append(append(dst, key...), ':'), a.Items(), i)
		})
	case array.ListLike:
		start, end := a.ValueOffsets(row)
		return appendJoined(dst, "[]", int(start), int(end), func(dst []byte, i int) []byte { return appendArrow(dst, a.ListValues(), i) })
	case *array.Dictionary:
		return appendArrow(dst, a.Dictionary(), a.GetValueIndex(row))
	case interface{ Value(int) []byte }:
		return appendQuoted(dst, string(validText(a.Value(row))))
	case *array.Float32:
		return appendFloat(dst, float64(a.Value(row)), 32)
	case *array.Float64:
		return appendFloat(dst, a.Value(row), 64)
	case *array.Decimal128:
		return appendDecimal(dst, a.Value(row).ToString(a.DataType().(arrow.DecimalType).GetScale()))
	case *array.Decimal256:
		return appendDecimal(dst, a.Value(row).ToString(a.DataType().(arrow.DecimalType).GetScale()))
	case array.ExtensionArray:
		if a.ExtensionType().ExtensionName() == "arrow.json" {
			return appendArrow(dst, a.Storage(), row)
		}
	}
	if id := values.DataType().ID(); arrow.IsInteger(id) || arrow.IsFloating(id) || id == arrow.BOOL {
		return append(dst, values.ValueStr(row)...)
	}
	return appendQuoted(dst, string(validText([]byte(values.ValueStr(row)))))
}

func appendArrowObject(dst []byte, fields []arrow.Field, members []arrow.Array, row int) []byte {
	return appendJoined(dst, "{}", 0, len(fields), func(dst []byte, i int) []byte {
		return appendArrow(append(appendQuoted(dst, fields[i].Name), ':'), members[i], row)
	})
}

func appendJoined(dst []byte, brackets string, start, end int, item func([]byte, int) []byte) []byte {
	dst = append(dst, brackets[0])
	for i := start; i < end; i++ {
		if i > start {
			dst = append(dst, ',')
		}
		dst = item(dst, i)
	}
	return append(dst, brackets[1])
}

func appendFloat(dst []byte, f float64, bits int) []byte {
	text := strconv.AppendFloat(nil, f, 'g', -1, bits)
	if math.IsInf(f, 0) {
		text = append(bytes.TrimPrefix(text, []byte("+")), "inity"...)
	} else if !bytes.ContainsAny(text, ".eN") {
		text = append(text, ".0"...)
	}
	return append(dst, text...)
}

// appendDecimal quotes a decimal whose digits a double would not keep, which makes its column text.
func appendDecimal(dst []byte, text string) []byte {
	const doubleDigits = 15
	if strings.Contains(text, ".") && len(strings.Trim(strings.Replace(text, ".", "", 1), "-0")) > doubleDigits {
		return appendQuoted(dst, text)
	}
	return append(dst, text...)
}
