package profile

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"tarn/internal/querylog"
)

const (
	// worthwhile is the share of all the bytes that queries read, which an order or a partition must be able to save.
	worthwhile = 0.1
	// rangeShare is a guess at the share of rows that a range of any column but the time keeps.
	rangeShare = 0.3
)

// demand is what the logged queries would gain from each column.
type demand struct {
	runs int64
	// wanted has the columns that are worth it, the best first.
	wanted []want
}

type want struct {
	column string
	// runs filter on the column, and saving is the share of all bytes read that they could skip.
	runs   int64
	saving float64
	// equal says that some ask for single values, so that partitions and buckets can serve them.
	equal bool
}

func (d demand) of(column string) (want, bool) {
	if i := slices.IndexFunc(d.wanted, func(w want) bool { return w.column == column }); i >= 0 {
		return d.wanted[i], true
	}
	return want{}, false
}

// weigh goes by bytes and not by time, which a better order would lower until the advice flipped back.
func weigh(shapes []querylog.Shape, p *Profile, timeColumn string) (d demand) {
	wants, total := map[string]want{}, 0.0
	for _, shape := range shapes {
		read, runs := shape.Read(p.Table), shape.Runs-shape.RollupRuns
		if runs <= 0 {
			continue
		}
		bytes := float64(read.Bytes) * float64(runs) / float64(shape.Runs)
		d.runs, total = d.runs+runs, total+bytes
		for column, filter := range strictest(read, p, timeColumn) {
			w := wants[column]
			wants[column] = want{column, w.runs + runs, w.saving + bytes*(1-filter.keeps), w.equal || filter.equal}
		}
	}
	for _, column := range slices.Sorted(maps.Keys(wants)) {
		w := wants[column]
		if w.saving /= max(total, 1); w.saving >= worthwhile {
			d.wanted = append(d.wanted, w)
		}
	}
	slices.SortStableFunc(d.wanted, func(a, b want) int { return cmp.Compare(b.saving, a.saving) })
	return d
}

type selection struct {
	keeps float64
	equal bool
}

// strictest has, for each column that a query filters on, the share of a day's rows that it is likely to keep.
func strictest(read querylog.TableRead, p *Profile, timeColumn string) map[string]selection {
	selections := map[string]selection{}
	for _, filter := range read.Filters {
		c, known := p.Column(filter.Column)
		s := selection{keeps: rangeShare}
		switch {
		case !known || filter.Op == "<>" || filter.Op == "null":
			continue
		case c.Name == timeColumn:
			if read.Range <= 0 || read.Range >= 24*time.Hour {
				continue
			}
			s.keeps = read.Range.Hours() / 24
		case filter.Op == "=" || filter.Op == "in":
			// People ask for frequent values more often.
			s = selection{max(1/float64(max(c.Distinct, 1)), c.TopShare*c.TopShare), true}
		}
		if earlier, seen := selections[c.Name]; !seen || s.keeps < earlier.keeps {
			selections[c.Name] = s
		}
	}
	return selections
}
