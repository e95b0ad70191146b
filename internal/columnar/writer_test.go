package columnar

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"

	"tarn/internal/schema"
)

// fillAtRandom gives a vector values of some variety and share of nulls, and returns them as a reader should.
func fillAtRandom(random *rand.Rand, v *Vector) (values []parquet.Value) {
	variety, nulls := []int64{1, 7, 3000, 1 << 62}[random.IntN(4)], []float64{0, 0, 0.3, 0.999, 1}[random.IntN(5)]
	for row := range v.Valid {
		n := random.Int64N(variety) - variety/2
		var value parquet.Value
		switch {
		case random.Float64() < nulls:
		case v.Type == schema.Bool:
			value = parquet.BooleanValue(n&1 == 1)
			v.SetNumber(row, n&1)
		case v.Type == schema.Date:
			value = parquet.Int32Value(int32(n))
			v.SetNumber(row, int64(int32(n)))
		case v.Type == schema.Double:
			value = parquet.DoubleValue(float64(n) / 3)
			v.SetNumber(row, int64(math.Float64bits(float64(n)/3)))
		case v.Type.Fixed():
			value = parquet.Int64Value(n)
			v.SetNumber(row, n)
		default:
			text := []byte(strings.Repeat(fmt.Sprint(n, "é"), int(n&7)))
			value = parquet.ByteArrayValue(text)
			v.SetText(row, text)
		}
		values = append(values, value)
	}
	return values
}

func TestAnotherReaderGetsTheValuesWithinTheirBounds(t *testing.T) {
	def := &schema.Table{}
	for kind := schema.Bool; kind <= schema.Binary; kind++ {
		def.Columns = append(def.Columns, schema.Column{ID: 10 + int(kind), Name: kind.String(), Type: kind})
	}
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 0))
		var file bytes.Buffer
		w, batch := NewWriter(&file, def), NewBatch(def.Columns)
		var want [][][]parquet.Value // by group, column and row
		for _, rows := range []int{1, random.IntN(100) + 1, 20000} {
			batch.Reset()
			batch.Grow(rows)
			var group [][]parquet.Value
			for i := range batch.Vectors {
				group = append(group, fillAtRandom(random, &batch.Vectors[i]))
			}
			require.NoError(t, w.Write(batch))
			want = append(want, group)
		}
		summary, err := w.Close()
		require.NoError(t, err)
		require.EqualValues(t, file.Len(), summary.Bytes)

		read, err := parquet.OpenFile(bytes.NewReader(file.Bytes()), summary.Bytes, parquet.SkipPageIndex(true))
		require.NoError(t, err)
		for g, group := range read.RowGroups() {
			for i, chunk := range group.ColumnChunks() {
				require.Equal(t, def.Columns[i].ID, read.Root().Columns()[i].ID())
				got := make([]parquet.Value, 0, group.NumRows())
				values := parquet.NewColumnChunkValueReader(chunk)
				for buffer := make([]parquet.Value, 500); ; {
					n, err := values.ReadValues(buffer)
					for _, value := range buffer[:n] {
						got = append(got, value.Clone())
					}
					if errors.Is(err, io.EOF) {
						break
					}
					require.NoError(t, err)
				}
				require.Len(t, got, len(want[g][i]))
				low, high, bounded := summary.Columns[i].Bounds()
				for row, value := range want[g][i] {
					kind := chunk.Type()
					if !parquet.Equal(value, got[row]) || !value.IsNull() && def.Columns[i].Type != schema.Binary &&
						(!bounded || kind.Compare(value, kind.Kind().Value(low)) < 0 || kind.Compare(value, kind.Kind().Value(high)) > 0) {
						t.Fatalf("seed %d, %s, row %d: wrote %v, read %v, bounds %x to %x", seed, def.Columns[i], row, value, got[row], low, high)
					}
				}
			}
		}
	}
}

func TestLongTextsGetShortValidBounds(t *testing.T) {
	for _, unit := range []string{"a", "é", "\uD7FF", "a\U0010FFFF"} {
		text := []byte("x" + strings.Repeat(unit, 100))
		low, high := shorten(text), ceiling(text)
		require.True(t, utf8.Valid(low) && utf8.Valid(high) && len(high) <= boundBytes+1)
		require.True(t, bytes.Compare(low, text) <= 0 && bytes.Compare(text, high) < 0)
	}
}
