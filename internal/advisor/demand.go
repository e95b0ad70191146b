package advisor

import (
	"cmp"
	"context"
	"fmt"
	"math/bits"
	"slices"
	"time"

	"tarn/internal/lake"
	"tarn/internal/querylog"
	"tarn/internal/rollup"
)

// maxDemands bounds the work of one tuning. Those that scan the most count.
const maxDemands = 64

// demand is the logged queries that need the same rollup.
type demand struct {
	rollup.Definition
	shapes, runs int
	// rows is what a scan reads in a run.
	rows float64
}

func demandsOn(ctx context.Context, l *lake.Lake, t *lake.Table, now time.Time, o Options) ([]*demand, error) {
	shapes, err := querylog.Read(ctx, l.DB(), t.Name)
	if err != nil {
		return nil, err
	}
	var demands []*demand
	byName := map[string]*demand{}
	for _, shape := range shapes {
		for _, need := range shape.Read(t.Name).Needs {
			if _, misfit := need.Keys(t); misfit != nil || now.Sub(shape.Last) > o.Idle {
				continue
			}
			name := need.Name()
			if byName[name] == nil {
				byName[name] = &demand{Definition: need.Definition}
				demands = append(demands, byName[name])
			}
			d, runs := byName[name], int(shape.Runs)
			d.rows += (float64(need.SourceRows) - d.rows) * float64(runs) / float64(d.runs+runs)
			d.shapes, d.runs = d.shapes+1, d.runs+runs
		}
	}
	demands = slices.DeleteFunc(demands, func(d *demand) bool { return int64(d.runs) < o.MinRuns || d.rows == 0 })
	slices.SortFunc(demands, func(a, b *demand) int {
		return cmp.Or(cmp.Compare(b.rows*float64(b.runs), a.rows*float64(a.runs)), cmp.Compare(a.Name(), b.Name()))
	})
	return demands[:min(len(demands), maxDemands)], nil
}

// Situation changes when tuning may have new work: something else is asked, or the table has doubled or halved.
func Situation(ctx context.Context, l *lake.Lake, t *lake.Table, now time.Time, o Options) (string, error) {
	demands, err := demandsOn(ctx, l, t, now, o.withDefaults())
	if len(demands) == 0 {
		return "", err
	}
	var names []string
	for _, d := range demands {
		names = append(names, d.Name())
	}
	slices.Sort(names)
	return fmt.Sprint(t.UUID, bits.Len64(uint64(t.Bytes())), names), nil
}
