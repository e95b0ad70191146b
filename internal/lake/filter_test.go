package lake

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/schema"
)

func TestPrune(t *testing.T) {
	l := createLake(t, t.TempDir())
	table := commitChange(t, l, Change{Add: []*File{
		writeNumbers(t, l, -1, Origin{}, 1, 3), writeNumbers(t, l, 0, Origin{}, 5), writeNumbers(t, l, 1, Origin{}, 5, 9),
	}})
	at, n, added := table.Def.Columns[0], table.Def.Columns[1], schema.Column{ID: 3, Name: "added", Type: schema.Text}
	for _, c := range []struct {
		filter Filter
		days   []int32
	}{
		{Compare{at, Less, Value{Int: 0}}, []int32{-1}},
		{Compare{at, Greater, Value{Int: math.MinInt64}}, []int32{-1, 0, 1}},
		{Compare{n, NotEqual, Value{Int: 5}}, []int32{-1, 1}},
		{In(n, Value{Int: 2}, Value{Int: 4}), []int32{-1}},
		{In(n), nil},
		{And{Compare{at, GreaterEqual, Value{}}, Compare{n, LessEqual, Value{Int: 5}}}, []int32{0, 1}},
		{Or{Compare{at, Less, Value{}}, Compare{n, Greater, Value{Int: 5}}}, []int32{-1, 1}},
		{IsNull{Column: n}, nil},
		{IsNull{Column: added}, []int32{-1, 0, 1}},
		{Compare{added, NotEqual, Value{Text: "a"}}, nil},
	} {
		var days []int32
		for _, f := range table.Prune(c.filter) {
			days = append(days, f.Partition)
		}
		require.Equal(t, c.days, days, c.filter.String())
	}
}

func TestTimeRangeVisitsOnlyItsFiles(t *testing.T) {
	table, visits := &Table{Def: numbersDef()}, map[int32]bool{}
	at := table.Def.Columns[0]
	for day := range int32(1000) {
		table.Files = append(table.Files, &File{Partition: day, Rows: 1, stats: func() *fileStats {
			visits[day] = true
			return packStats(map[int]ColumnStats{at.ID: {}})
		}})
	}
	week := And{Compare{at, GreaterEqual, Value{Int: 500 * schema.MicrosPerDay}}, Compare{at, LessEqual, Value{Int: 506 * schema.MicrosPerDay}}}
	require.Len(t, table.Prune(week), 7)
	require.Len(t, visits, 7)
}
