package audience

import (
	"context"
	"fmt"
	"slices"

	"tarn/internal/schema"
	"tarn/internal/sketch"
)

// retention follows each cohort to the table's last period. Activity is any event in the audience's apps.
func (q *question) retention(ctx context.Context) ([]Cohort, error) {
	p, reasons := q.Retention, q.root.reasons()
	starts, err := q.periods(p, reasons, schema.MaxCohorts)
	if starts == nil {
		return []Cohort{}, err
	}
	activity, err := q.activity(reasons, starts[0])
	if err != nil {
		return nil, err
	}
	days, err := q.periods(p, activity, schema.MaxCohorts)
	if err != nil {
		return nil, err
	}
	cohorts, width := len(starts)-1, len(days)-1
	rough, err := q.estimateGrid(ctx, starts, activity, days)
	if err != nil {
		return nil, err
	}
	sizes, err := q.settle(ctx, rough, cohorts*width, activity, func(ctx context.Context, c *counter, members string, sizes []Size) error {
		var first, day, n int64
		query := fmt.Sprintf(`SELECT cohort, part, count(*) FROM (SELECT who, min(part) AS cohort FROM (%s) GROUP BY who)
			JOIN (%s) USING (who) WHERE part >= cohort GROUP BY 1, 2`, q.selectPeriods(p, reasons, members), q.selectPeriods(p, activity, members))
		return c.each(ctx, query, func() {
			sizes[slices.Index(days, int32(first))*width+slices.Index(days, int32(day))] = exactly(n)
		}, &first, &day, &n)
	})
	if err != nil {
		return nil, err
	}
	grid := make([]Cohort, cohorts)
	for i := range grid {
		grid[i] = Cohort{Period: p.label(days[i]), Active: sizes[i*width+i : (i+1)*width]}
	}
	return grid, nil
}

// activity is a criterion for any event in the reasons' apps, from a day on.
func (q *question) activity(reasons []*leaf, first int32) ([]*leaf, error) {
	c := &Criterion{From: new(schema.Daily.Start(first))}
	if !slices.ContainsFunc(reasons, func(l *leaf) bool { return l.Apps == nil }) {
		for _, l := range reasons {
			c.Apps = append(c.Apps, l.Apps...)
		}
	}
	l, err := q.bind(c)
	return []*leaf{l}, err
}

// estimateGrid has a row for each cohort and a column for each period. It is nil if stored sketches cannot tell.
func (q *question) estimateGrid(ctx context.Context, starts []int32, activity []*leaf, days []int32) (grid []users, err error) {
	members, err := q.membersByPeriod(ctx, starts)
	if members == nil {
		return nil, err
	}
	active, err := q.usersByPeriod(ctx, activity, days)
	if active == nil {
		return nil, err
	}
	nobody := known(sketch.Of(nil), 0, 0)
	earlier := nobody
	for i, in := range members {
		cohort := combine(Except, in, earlier)
		grid = append(append(grid, slices.Repeat([]users{nobody}, i)...), cohort)
		for _, later := range active[i+1:] {
			cell := combine(Intersect, cohort, later)
			cell.Hashes = slices.Clone(cell.Hashes) // which frees the room for the whole cohort
			grid = append(grid, cell)
		}
		earlier = combine(Union, earlier, in)
	}
	return grid, nil
}
