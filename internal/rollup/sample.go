package rollup

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"tarn/internal/derive"
	"tarn/internal/engine"
	"tarn/internal/engine/ast"
	"tarn/internal/memo"
)

const (
	// sampledFrom is how many rows a query must read of a rollup for a sample to take a small part of its time.
	sampledFrom = 1_000_000
	// sampledBuckets is how many a query must read for one of them to be a sample.
	sampledBuckets = 5
)

// samples outlive refreshes, since they only have to be about right.
var samples = memo.New[string](4 << 20)

// sampleRivals settles what statistics cannot tell: whether the second cheapest option, which reads more rows, would
// aggregate so many fewer that it wins. It tries the block's filter on one bucket of each of the two.
func (b *block) sampleRivals(ctx context.Context, s *engine.Session, options []*option, best *option) error {
	if best == nil || best.rows.summarized < sampledFrom || !b.filtersAlone() {
		return nil
	}
	others := slices.DeleteFunc(slices.Clone(options), func(o *option) bool { return o == best })
	second := cheapest(others, int64(float64(best.rows.cost())/filterCost))
	if second == nil {
		return nil
	}
	rivals, buckets := []*option{best, second}, make([]derive.Span, 2)
	for i, o := range rivals {
		var ok bool
		if buckets[i], ok = b.middleBucket(o.rows.rollup.Buckets); !ok {
			return nil
		}
	}
	for i, o := range rivals {
		start, _, _ := b.table.Place()
		key := fmt.Sprintln(o.rows.rollup.state.UUID, start, b.query.Zone, b.query.Text)
		percent, _, err := memo.Get(ctx, samples, key, func() (int64, int, error) {
			percent, err := b.percentKept(ctx, s, o.rows, buckets[i])
			return percent, len(key), err
		})
		if err != nil {
			return err
		}
		o.rows.kept = &percent
	}
	return nil
}

// filtersAlone reports whether the block has a filter that can run without the rest of the query. An app's key has
// none, since the choice would tell of other apps' rows.
func (b *block) filtersAlone() bool {
	where := b.node.Where
	return where != nil && b.node.From == ast.Node(b.table) && !b.query.WithApp && !b.readsOthers(where) &&
		!slices.ContainsFunc(slices.Collect(ast.All(where)), func(n ast.Node) bool { return n.Info().Category == ast.Query })
}

// middleBucket is a fair sample, which a stretch of a rollup's sorted rows is not.
func (b *block) middleBucket(of buckets) (_ derive.Span, ok bool) {
	if b.def().Roles.Time == "" {
		return derive.Span{}, false
	}
	table, files := b.source.Table, b.source.Files
	first, last := timesIn(table, files[0]), timesIn(table, files[len(files)-1])
	if first.Start >= first.End || last.Start >= last.End || last.End-first.Start < sampledBuckets*of.Grain.width() {
		return derive.Span{}, false
	}
	return of.around(first.Start + (last.End-first.Start)/2), true
}

func (b *block) percentKept(ctx context.Context, s *engine.Session, rd *reading, bucket derive.Span) (int64, error) {
	filter, err := s.SQL(ctx, b.node.Where)
	if err != nil {
		return 0, err
	}
	rows := (&reading{rollup: rd.rollup, files: rd.files}).relation(b.need.shape(b.def()))
	percent := int64(100)
	err = s.Query(ctx, fmt.Sprintf("SELECT (100 * count(*) FILTER (WHERE %s)) // count(*) FROM (%s) AS %s WHERE %s HAVING count(*) > 0",
		filter, rows, engine.Ident(b.name), within(b.def().Roles.Time, []derive.Span{bucket})), func(rows *sql.Rows) error {
		if !rows.Next() {
			return nil
		}
		return rows.Scan(&percent)
	})
	return percent, err
}
