package columnar

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/schema"
)

// pickable is a file of one row group with every type, in every encoding and share of nulls, and its values as text.
func pickable(t testing.TB, rows int) (file []byte, def *schema.Table, want [][]string) {
	random := rand.New(rand.NewPCG(1, 2))
	def = &schema.Table{}
	var spreads []int64
	var nulls []float64
	for kind := schema.Bool; kind <= schema.Binary; kind++ {
		for _, spread := range []int64{1, 2, 300, 1 << 30} {
			for _, share := range []float64{0, 0.001, 0.5, 1} {
				id := len(def.Columns) + 1
				def.Columns = append(def.Columns, schema.Column{ID: id, Name: fmt.Sprint("c", id), Type: kind, Required: share == 0 && spread == 300})
				spreads, nulls = append(spreads, spread), append(nulls, share)
			}
		}
	}
	batch := NewBatch(def.Columns)
	batch.Grow(rows)
	for i := range batch.Vectors {
		v := &batch.Vectors[i]
		for row := range rows {
			switch n := random.Int64N(spreads[i]) - 1; {
			case random.Float64() < nulls[i]:
			case v.Type == schema.Bool:
				v.SetNumber(row, n&1)
			case v.Type.Fixed():
				v.SetNumber(row, n)
			default:
				v.SetText(row, []byte(strings.Repeat(fmt.Sprint(n), int(n&63))))
			}
		}
		want = append(want, spelled(v))
	}
	var out bytes.Buffer
	w := NewWriter(&out, def)
	require.NoError(t, w.Write(batch))
	_, err := w.Close()
	require.NoError(t, err)
	return out.Bytes(), def, want
}

func spelled(v *Vector) (values []string) {
	place := 0
	for _, valid := range v.Valid {
		switch {
		case valid == 0:
			values = append(values, "NULL")
		case v.Type.Fixed():
			values = append(values, fmt.Sprint(v.Numbers[place]))
		default:
			values = append(values, string(v.Texts.At(v.Codes[place])))
		}
		place += int(valid)
	}
	return values
}

func TestPickGivesWhatWasWritten(t *testing.T) {
	const rows = 5003
	file, def, want := pickable(t, rows)
	groups, err := ReadGroups(bytes.NewReader(file), int64(len(file)))
	require.NoError(t, err)
	var p Picker
	for _, step := range []int{1, 7, 499, rows - 1} {
		var picked []int
		for row := 0; row < rows; row += step {
			picked = append(picked, row)
		}
		batch := NewBatch(def.Columns)
		batch.Grow(len(picked))
		for i, c := range def.Columns {
			require.Equal(t, c.ID, groups[0].Chunks[i].FieldID)
			require.NoError(t, p.Pick(bytes.NewReader(file), &groups[0].Chunks[i], picked, &batch.Vectors[i], 0))
			var expected []string
			for _, row := range picked {
				expected = append(expected, want[i][row])
			}
			require.Equal(t, expected, spelled(&batch.Vectors[i]), "%s, every %d", c, step)
		}
	}
}

func FuzzRuns(f *testing.F) {
	f.Add([]byte{3, 0xA5, 20, 1}, uint8(1))
	f.Add([]byte{3, 1, 2, 3, 4, 5, 6, 7, 8, 9}, uint8(9))
	f.Fuzz(func(t *testing.T, encoded []byte, width uint8) {
		r, ones := runs{width: int(width % 33), rest: encoded}, 0
		for place := range 500 {
			value, ok := r.at(place)
			if !ok {
				return
			}
			if r.width == 1 {
				require.Equal(t, ones, r.onesBefore(place))
				ones += value
			}
		}
	})
}
