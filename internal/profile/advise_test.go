package profile

import (
	"fmt"
	"io"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tarn/internal/querylog"
	"tarn/internal/sample"
	"tarn/internal/schema"
)

// auctions have 25 apps, 2 placements, 2 systems, ever more versions of those, and a bid that is mostly 0.0.
func auctions(rows, days int) func(io.Writer) error {
	return func(out io.Writer) error {
		dice := rand.New(rand.NewPCG(1, 2))
		for i := range rows {
			bid := 0.0
			if dice.IntN(10) < 2 {
				bid = dice.Float64()
			}
			fmt.Fprintf(out, `{"id":"%x","timestamp":%d,"app":"app%d","placement":%q,"os":%q,"osv":"14.%d","bid":%.4f}`+"\n",
				dice.Uint64(), 1704067200+i*days*86400/rows, dice.IntN(25), []string{"banner", "video"}[dice.IntN(2)],
				[]string{"ios", "android"}[dice.IntN(2)], dice.IntN(3+20*i/rows), bid)
		}
		return nil
	}
}

func reasons(verdicts []Verdict) map[string]string {
	byColumn := map[string]string{}
	for _, v := range verdicts {
		byColumn[v.Column] = v.Reason
	}
	return byColumn
}

func columnsOf(verdicts []Verdict) (columns []string) {
	for _, v := range verdicts {
		columns = append(columns, v.Column)
	}
	return columns
}

func (w *world) advise(dailyRows int64) *Advice {
	return must(Advise(w.Context(), w.lake, w.engine, w.table(), dailyRows))
}

func TestAdviceOnAuctions(t *testing.T) {
	for _, size := range [][2]int{{20_000, 30}, {600, 3}, {3000, 1}} {
		w := newWorld(t)
		w.load(auctions(size[0], size[1]))

		low := w.advise(0)
		assert.Equal(t, []string{"day"}, low.Partition)
		assert.True(t, low.Current)
		assert.EqualValues(t, size[1], low.Expected.Files)
		assert.Equal(t, []string{"id"}, columnsOf(low.BucketCandidates))
		assert.Equal(t, []string{"osv", "bid"}, columnsOf(low.Avoid))
		assert.Contains(t, reasons(low.Avoid)["bid"], "of the rows are 0.0")
		assert.Contains(t, reasons(low.Avoid)["osv"], "growth")
		assert.Empty(t, low.PartitionCandidates)
		assert.Equal(t, []string{"app", "placement", "os"}, columnsOf(low.AtHigherVolume))

		high := w.advise(1e9)
		assert.Equal(t, []string{"day", "app", "placement", "os"}, high.Partition)
		assert.Equal(t, low.Avoid, high.Avoid)
		assert.Empty(t, high.AtHigherVolume)
		definitions := must(schema.ParseDefinitions([]byte(high.Definition)))
		assert.Equal(t, high.Partition, schema.FieldNames(definitions.Tables[0].Partition))
	}
}

func TestAdviceOnWideAuctions(t *testing.T) {
	w := newWorld(t)
	w.load(func(out io.Writer) error { return sample.Auctions(out, sample.Options{Rows: 20_000, Days: 6}) })
	advice := w.advise(0)
	assert.Equal(t, []string{"day"}, advice.Partition)
	assert.Equal(t, "id", advice.BucketCandidates[0].Column)
	assert.Contains(t, reasons(advice.Avoid)["bid"], "skew")
	assert.Contains(t, reasons(advice.Avoid)["osv"], "growth")
	assert.Subset(t, columnsOf(advice.AtHigherVolume), []string{"app", "placement", "os"})
}

func TestAdviceFollowsTheLog(t *testing.T) {
	w := newWorld(t)
	w.load(auctions(5000, 5))
	table, p := w.table(), must(Of(t.Context(), w.lake, w.table()))
	shape := func(runs int64, span time.Duration, filters ...querylog.Filter) querylog.Shape {
		return querylog.Shape{Runs: runs, Reads: []querylog.TableRead{{Table: "t", Use: querylog.Use{Filters: filters}, Range: span, Bytes: runs * 1000}}}
	}
	equal := func(column string) querylog.Filter { return querylog.Filter{Column: column, Op: "="} }
	since := querylog.Filter{Column: "timestamp", Op: ">="}
	for _, c := range []struct {
		shapes          []querylog.Shape
		dailyRows       int64
		partition, sort string
	}{
		{[]querylog.Shape{shape(9, 0, equal("id"))}, 0, "[day]", "[id timestamp]"},
		{[]querylog.Shape{shape(9, 0, equal("id"))}, 1e12, "[day bucket(256, id)]", "[id timestamp]"},
		{[]querylog.Shape{shape(9, time.Hour, since)}, 0, "[day]", "[timestamp]"},
		{[]querylog.Shape{shape(9, time.Hour, since)}, 1e9, "[hour]", "[timestamp]"},
		{[]querylog.Shape{shape(9, 48*time.Hour, since, equal("osv"))}, 1e9, "[day]", "[osv app timestamp]"},
		{[]querylog.Shape{shape(9, 0, equal("os"))}, 1e9, "[day os]", "[app timestamp]"},
		{[]querylog.Shape{shape(99, 0), shape(1, 0, equal("id"))}, 0, "[day]", "[app timestamp]"},
	} {
		advice, err := advise(t.Context(), w.engine, table, p, c.shapes, c.dailyRows)
		require.NoError(t, err)
		assert.Equal(t, []string{c.partition, c.sort}, []string{fmt.Sprint(advice.Partition), fmt.Sprint(advice.Sort)})
	}
}
