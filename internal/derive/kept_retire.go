package derive

import (
	"context"
	"fmt"
	"math/bits"
	"time"

	"tarn/internal/lake"
)

// Retirement is the rows of a table that can go once their sketches are kept.
type Retirement struct {
	Table string `json:"table"`
	// Days have their sketches kept.
	Days int   `json:"days"`
	Rows int64 `json:"rows_removed"`

	sketches *Sketches
	span     Span
	files    []*lake.File
}

// PlanRetirement says what Retire would do for the days up to last. Refresh the sketches first, and hold a lease.
func (s *Sketches) PlanRetirement(last int32) (Retirement, error) {
	if s.stored == nil || s.recipe.timeless() || s.recipe.user.Name == "" {
		return Retirement{}, fmt.Errorf("the table %s needs rows with a time and a user for their sketches to be kept", s.Source.Name)
	}
	r := Retirement{Table: s.Source.Name, sketches: s, span: s.span(Days{AllDays.First, last})}
	// Outside UTC the last day ends inside a partition, which stays.
	r.files = s.Source.Partitions(AllDays.First, s.recipe.grain.Of(r.span.End)-1)
	for _, f := range r.files {
		r.Rows += f.LiveRows()
	}
	for _, m := range s.overlapping(r.span) {
		days, err := m.completeDays(r.span)
		if err != nil {
			return r, err
		}
		r.Days += bits.OnesCount32(days)
	}
	return r, nil
}

// KeepBefore keeps the sketches of the days that start before an instant. It returns the files whose rows they lack.
func (s *Sketches) KeepBefore(ctx context.Context, end time.Time) (unkept map[*lake.File]bool, err error) {
	return s.keep(ctx, s.span(Days{AllDays.First, s.recipe.dayOf(end.UnixMicro() - 1)}))
}

func (s *Sketches) keep(ctx context.Context, span Span) (unkept map[*lake.File]bool, err error) {
	l := s.reader.lake
	k := newKeeper(l, s.Source.Name, s.Source.Def.Timezone)
	defer k.close()
	unkept = map[*lake.File]bool{}
	for _, m := range s.overlapping(span) {
		var days uint32
		for _, day := range m.days {
			if !span.contains(day.Span) {
				continue
			}
			for _, f := range day.uncovered {
				unkept[f] = true
			}
			if day.usable {
				days |= 1 << (day.number - m.first)
			}
		}
		if days == 0 {
			continue
		}
		month := monthOf(m.first)
		k.hold(month, everyone, days)
		for attr := range m.indexed[daily] {
			// Late rows of a day that was kept without this attribute do not make it whole.
			k.hold(month, attr, days&^m.kept.held[everyone])
		}
		err := k.writeRun(month, func(add rowSink) error { return eachSketch(ctx, l, m.files[daily], onDays(m.first, days, add)) })
		if err != nil {
			return nil, err
		}
	}
	return unkept, k.commit(ctx)
}

// Retire keeps the sketches, and then removes the rows. A crash between the two loses nothing.
func (r Retirement) Retire(ctx context.Context) error {
	// The plan has checked that the sketches lack no row.
	if _, err := r.sketches.keep(ctx, r.span); err != nil || len(r.files) == 0 {
		return err
	}
	_, err := r.sketches.reader.lake.Commit(ctx, r.Table, func(current *lake.Table) (*lake.Change, error) {
		if current == nil {
			return nil, nil
		}
		return &lake.Change{Action: "retire", Remove: r.files}, nil // it is refused if one of them has changed
	})
	return err
}
