package layout

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"tarn/internal/derive"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

// Expiry is the rows of a table that are older than it retains them.
type Expiry struct {
	Table string
	Days  int
	Rows  int64
	// Before is the end of the last partition that goes.
	Before time.Time
	// Sketched says that the users of those rows stay countable.
	Sketched bool

	files []*lake.File
}

func (e Expiry) String() string {
	text := fmt.Sprintf("%s row(s) of %s from before %s UTC, which retains %dd", humanize.Comma(e.Rows), e.Table, e.Before.Format(time.DateOnly), e.Days)
	if e.Sketched {
		text += "; their sketches stay"
	}
	return text
}

// Due reports whether there is anything to drop.
func (e Expiry) Due() bool { return len(e.files) > 0 }

// Expired finds what a table does not retain under a definition: the partitions that end before the oldest retained day
// starts in its zone. So a row stays for at least the declared time.
func Expired(t *lake.Table, def *schema.Table, now time.Time) Expiry {
	e, grain := Expiry{Table: t.Name, Days: def.Declared.RetainDays, Sketched: def.Roles.User != ""}, t.Def.Partition
	zone, err := schema.Zone(def.Timezone)
	if e.Days == 0 || grain == schema.Unpartitioned || err != nil {
		return e
	}
	oldest := grain.Of(derive.DayStart(dayIn(now, zone)-int32(e.Days), zone))
	e.Before, e.files = grain.Start(oldest), t.Partitions(math.MinInt32, oldest-1)
	for _, f := range e.files {
		e.Rows += f.LiveRows()
	}
	return e
}

func dayIn(instant time.Time, zone *time.Location) int32 {
	_, offset := instant.In(zone).Zone()
	return schema.Daily.Of(instant.Add(time.Duration(offset) * time.Second).UnixMicro())
}

// Retain drops what Expired finds, once the sketches of its days are kept. A crash between the two loses nothing.
// The caller refreshes the table's derived data if anything was due.
func Retain(ctx context.Context, l *lake.Lake, eng *engine.Engine, table string, now time.Time) (Expiry, error) {
	defer l.Lease()()
	t, err := l.Find(ctx, table)
	if t == nil || !Expired(t, t.Def, now).Due() {
		return Expiry{}, err
	}
	turn := l.Turn(t.Name + lake.Rewrites)
	if err := turn.Take(ctx); err != nil {
		return Expiry{}, err
	}
	defer turn.Release()
	var e Expiry
	if t.Def.Roles.User != "" {
		t, e, err = keepSketches(ctx, l, eng, t.Name, now)
	} else if t, err = l.Table(ctx, table); err == nil {
		e = Expired(t, t.Def, now)
	}
	if err != nil || !e.Due() {
		return Expiry{}, err
	}
	if done, err := t.Expire(ctx, e.files, e.Before); !done {
		return Expiry{}, err
	}
	return e, nil
}

// keepSketches gives a state of the table, and those of its expired rows that kept sketches now hold. Rows that come
// meanwhile wait for the next round.
func keepSketches(ctx context.Context, l *lake.Lake, eng *engine.Engine, table string, now time.Time) (*lake.Table, Expiry, error) {
	if err := derive.RefreshSketches(ctx, l, eng, table); err != nil {
		return nil, Expiry{}, err
	}
	s, err := derive.NewSketchReader(l).Open(ctx, table)
	if err != nil {
		return nil, Expiry{}, err
	}
	e := Expired(s.Source, s.Source.Def, now)
	if !e.Due() {
		return s.Source, e, nil
	}
	unkept, err := s.KeepBefore(ctx, e.Before)
	e.files = slices.DeleteFunc(slices.Clone(e.files), func(f *lake.File) bool { return unkept[f] })
	e.Rows = l.Draft(table, s.Source.Def, e.files).Rows()
	return s.Source, e, err
}
