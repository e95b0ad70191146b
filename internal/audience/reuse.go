package audience

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"tarn/internal/derive"
	"tarn/internal/schema"
)

// entryBytes is a guess at the memory that a cached value takes besides its lists.
const entryBytes = 512

// cacheKey stands for a question and all that its answer depends on, so no entry is ever stale.
type cacheKey [sha256.Size]byte

// key adds to these parts what every answer depends on: the table's definition and the zone.
func (q *question) key(parts ...string) cacheKey {
	digest := sha256.New()
	for _, part := range append(parts, q.setting()) {
		fmt.Fprint(digest, len(part), ":", part)
	}
	return cacheKey(digest.Sum(nil))
}

// dataKey changes when the rows in a criterion's days do, or what is known of them by this way.
func (q *question) dataKey(l *leaf, way Method) string {
	var months []derive.Month
	for _, e := range l.reads() {
		months = append(months, q.sketches.Months(e.span)...)
	}
	if way == BySketch {
		return fmt.Sprint(months, len(q.sketches.Plan(l.span).Uncovered))
	}
	return fmt.Sprint(months)
}

// split cuts a criterion's days into spans that recur when its range moves: a run of whole months, each month of such
// a run, and at the edges the weeks of a month and single days. The cuts are at the table's own midnights.
// A file of the sample holds a month, and takes as long to read for a day, so its edges stay whole.
func (q *question) split(l *leaf, way Method) (spans []derive.Span) {
	data, ok := q.dataSpan()
	if !ok || q.table.Def.Partition == schema.Unpartitioned || !l.mergeable() || l.traits != nil || l.span.Start >= l.span.End {
		return nil
	}
	zone := q.tableZone
	day, end := period(Month, dayOf(data.Start, zone)), next(Month, period(Month, dayOf(data.End-1, zone)))
	if l.span.Start > derive.DayStart(day, zone) {
		day = dayOf(l.span.Start, zone)
	}
	if l.span.End < derive.DayStart(end, zone) {
		end = dayOf(l.span.End-1, zone) + 1
	}
	var edges, months []int32
	for day < end {
		month := period(Month, day)
		monthEnd := next(Month, month)
		switch weekEnd := min(day+7, monthEnd); {
		case day == month && monthEnd <= end:
			months = append(months, day, monthEnd)
			day = monthEnd
		case way == BySample:
			day = min(monthEnd, end)
			edges = append(edges, day)
		case (day-month)%7 == 0 && weekEnd <= end:
			day = weekEnd
			edges = append(edges, day)
		default:
			day++
			edges = append(edges, day)
		}
	}
	if len(edges) > 0 && len(months) > 0 {
		months = months[len(months)-1:]
	} else if len(months) > 0 {
		months = months[1:]
	}
	cuts, start := slices.Compact(slices.Sorted(slices.Values(append(edges, months...)))), l.span.Start
	for _, cut := range cuts[:max(0, len(cuts)-1)] {
		spans, start = append(spans, derive.Span{Start: start, End: derive.DayStart(cut, zone)}), derive.DayStart(cut, zone)
	}
	return append(spans, derive.Span{Start: start, End: l.span.End})
}

func dayOf(micros int64, zone *time.Location) int32 {
	return dayNumber(time.UnixMicro(micros).In(zone))
}

// identity is the same for trees that ask the same.
func (t *tree) identity() string {
	if t.leaf != nil {
		return fmt.Sprintf("%q %q", t.label(), t.leaf.identity())
	}
	operands := make([]string, len(t.operands))
	for i, operand := range t.operands {
		operands[i] = operand.identity()
	}
	return fmt.Sprint(t.op, t.saved, operands)
}
