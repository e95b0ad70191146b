package audience

import (
	"context"
	"slices"

	"tarn/internal/derive"
	"tarn/internal/schema"
)

// history asks the question again for earlier days, from the events up to each. Nothing was recorded on those days, so
// it reaches back before the audience was saved, and takes in late events.
func (q *question) history(ctx context.Context) ([]Point, error) {
	points := []Point{}
	days, ok, err := q.daysIn(derive.Span{Start: derive.Always.Start, End: derive.DayStart(q.today+1, q.zone)})
	if !ok {
		return points, err
	}
	defer func(present binder) { q.binder = present }(q.binder)
	q.past = true
	for q.today = days.last; q.today >= days.first && len(points) < schema.HistoryPoints; q.today = period(q.History, q.today) - 1 {
		then, err := (&grower{question: q}).grow(ctx, q.Definition, 1)
		if err != nil {
			return nil, err
		}
		size, err := q.size(ctx, then)
		if err != nil {
			return nil, err
		}
		points = append(points, Point{Day: schema.Daily.Label(q.today), Size: size})
	}
	slices.Reverse(points)
	return points, nil
}
