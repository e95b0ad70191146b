package app

import (
	"context"
	"fmt"
	"math/bits"
	"strings"
	"time"

	"tarn/internal/engine"
	"tarn/internal/explore"
	"tarn/internal/memo"
	"tarn/internal/schema"
)

// columnRows is about how many of an app's newest rows tell which columns are its own.
const columnRows = 5_000_000

// ownColumns last until their table changes its columns or doubles, and for an hour at most.
var ownColumns = memo.New[string](4 << 20)

// Columns are those that a page may offer. Events name their own columns, so an app's key gets only those that its rows fill.
func (x *Explorer) Columns(ctx context.Context, table string) ([]schema.Column, error) {
	t, err := x.scope.Open(ctx, x.app.lake, table)
	if err != nil {
		return nil, err
	} else if !x.oneApp() {
		return t.Def.Columns, nil
	}
	now := time.Now()
	key := fmt.Sprintf("%p %#v %q %v %d %d", x.app, x.scope, t.Name, t.Def.Columns, bits.Len64(uint64(t.Rows())), now.Unix()/3600)
	own, _, err := memo.Get(ctx, ownColumns, key, func() (own []schema.Column, size int, err error) {
		where := "true"
		if explore.Explorable(t) == nil && t.Rows() > columnRows {
			o, err := x.extent(ctx, t.Name, now)
			if err != nil {
				return nil, 0, err
			}
			since := o.Last.Add(-time.Duration(float64(o.Last.Sub(o.First)) * min(1, columnRows/float64(max(o.Rows, 1)))))
			where = fmt.Sprintf("%s >= TIMESTAMPTZ '%s'", engine.Ident(t.Def.Roles.Time), since.Format(time.RFC3339))
		}
		counts := make([]string, len(t.Def.Columns))
		for i, c := range t.Def.Columns {
			counts[i] = "count(" + engine.Ident(c.Name) + ")"
		}
		rows, err := x.Run(ctx, explore.Query{Unlogged: true, SQL: fmt.Sprintf("SELECT %s FROM %s WHERE %s", strings.Join(counts, ", "), engine.Ident(t.Name), where)})
		if err != nil {
			return nil, 0, err
		}
		for i, c := range t.Def.Columns {
			if explore.NumberOf(rows[0][i]) > 0 {
				own = append(own, c)
			}
		}
		return own, 3 * len(key), nil
	})
	return own, err
}
