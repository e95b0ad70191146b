package audience

import (
	"fmt"

	"tarn/internal/derive"
	"tarn/internal/schema"
)

// Period is a stretch of the calendar. A week starts on Monday.
type Period string

// The periods.
const (
	Day   Period = "day"
	Week  Period = "week"
	Month Period = "month"
)

var periodNames = []string{string(Day), string(Week), string(Month)}

// dayRange has both its ends.
type dayRange struct{ first, last int32 }

// period is the first day of the period that holds a day.
func period(p Period, day int32) int32 {
	switch date := schema.Daily.Start(day); p {
	case Week:
		return day - int32(date.Weekday()+6)%7
	case Month:
		return day + 1 - int32(date.Day())
	}
	return day
}

// next is the first day of the period after the one that starts on a day.
func next(p Period, first int32) int32 {
	return period(p, first+map[Period]int32{Day: 1, Week: 7, Month: 31}[p])
}

func (p Period) label(first int32) string {
	if p == Month {
		return schema.Daily.Start(first).Format("2006-01")
	}
	return schema.Daily.Label(first)
}

// daysIn are the days of the question's zone on which a span may have events.
func (q *question) daysIn(span derive.Span) (_ dayRange, ok bool, err error) {
	if q.table.Def.Roles.Time == "" {
		return dayRange{}, false, fmt.Errorf("the table %s has no time column, so it has no days, weeks or months", q.table.Name)
	}
	data, ok := q.dataSpan()
	start, end := max(span.Start, data.Start), min(span.End, data.End)
	return dayRange{dayOf(start, q.zone), dayOf(end-1, q.zone)}, ok && start < end, nil
}

// periods has the first day of each period in which the criteria may have events, and then the day after the last.
func (q *question) periods(p Period, leaves []*leaf, limit int) (days []int32, err error) {
	span := derive.Span{Start: derive.Always.End, End: derive.Always.Start}
	for _, l := range leaves {
		span = derive.Span{Start: min(span.Start, l.span.Start), End: max(span.End, l.span.End)}
	}
	within, ok, err := q.daysIn(span)
	if !ok {
		return nil, err
	}
	first, last := within.first, within.last
	for day := period(p, first); len(days) == 0 || days[len(days)-1] <= last; day = next(p, day) {
		if days = append(days, day); len(days) > limit+1 {
			return nil, fmt.Errorf("there are more than %d %ss from %s to %s: narrow the days of the criteria, or take a longer period",
				limit, p, schema.Daily.Label(first), schema.Daily.Label(last))
		}
	}
	return days, nil
}

// selectPeriods is a query for the users of some criteria, and the first day of each period in which they match.
func (q *question) selectPeriods(p Period, leaves []*leaf, among string) string {
	return q.selectParts(leaves, among, q.table.Def.Roles.Time, fmt.Sprintf("date_trunc('%s', %%s::DATE)::DATE - DATE '1970-01-01'", p))
}
