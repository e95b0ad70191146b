package derive

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"tarn/internal/crew"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

// Days are the days from First to Last, both included, numbered from 1970.
type Days struct {
	First, Last int32
}

// AllDays holds every day that a table can have.
var AllDays = Days{-1 << 22, 1 << 22}

func (d Days) touches(month int32) bool {
	return firstDay(month) <= d.Last && d.First < firstDay(month+1)
}

// refresher brings the derived data of one table in step. Each month is committed by itself, newest first, and what is
// in step is passed over, so a run that was cut short resumes when it is repeated.
type refresher struct {
	lake   *lake.Lake
	engine *engine.Engine
	crew   crew.Crew
	table  string
	days   Days
	// report, if set, hears of each month before the first is built, and after each.
	report func(Progress)
}

// Progress is how far a backfill has come with one derived table.
type Progress struct {
	Table string `json:"table"`
	// Month was just built. It is empty before the first.
	Month string `json:"month,omitempty"`
	Done  int    `json:"done"`
	Total int    `json:"total"`
}

// RefreshSketches brings a table's sketches in step with it. It reads only what they do not cover, and rebuilds the
// months that hold rows which are gone, or lack an indexed column. It is what a load waits for; upkeep calls Refresh.
// It drops the sketches and the sample of a table that no longer exists or has no user role.
func RefreshSketches(ctx context.Context, l *lake.Lake, eng *engine.Engine, table string) error {
	defer l.Lease()()
	return refresher{lake: l, engine: eng, table: table, days: AllDays}.sketches(ctx)
}

// Refresh is all upkeep of a table's derived data: it indexes the attributes that audiences use, refreshes the
// sketches, and samples the users of a large table. When all is in step it reads only metadata.
func Refresh(ctx context.Context, l *lake.Lake, eng *engine.Engine, table string) error {
	defer l.Lease()()
	return refresher{lake: l, engine: eng, table: table, days: AllDays}.all(ctx)
}

// Requested reports whether audiences have left work for Refresh, which the table's own commits do not show: an
// attribute to index, or a damaged month to rebuild.
func Requested(ctx context.Context, l *lake.Lake, source *lake.Table) (bool, error) {
	_, states, err := refresher{lake: l, table: source.Name}.find(ctx, daily, monthly)
	for _, state := range states {
		if state != nil && slices.Contains(slices.Collect(maps.Values(state.Properties)), discarded) {
			return true, nil
		}
	}
	return slices.ContainsFunc(source.Def.Columns, func(c schema.Column) bool { return isWanted(source, states[daily], c) }), err
}

// Backfill is Refresh for the months that hold some days. First it reads all their derived files, so that it also
// rebuilds those that are damaged.
func Backfill(ctx context.Context, c crew.Crew, eng *engine.Engine, table string, days Days, report func(Progress)) error {
	defer c.Lake.Lease()()
	r := refresher{lake: c.Lake, engine: eng, crew: c, table: table, days: days, report: report}
	if err := r.discardDamaged(ctx); err != nil {
		return err
	}
	return r.all(ctx)
}

func (r refresher) all(ctx context.Context) error {
	for _, step := range []func(context.Context) error{r.indexWanted, r.sketches, r.sampleIfLarge, r.mergeKept} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// find reads the named companions before the table itself, so that they are not ahead of it. Each may be nil.
func (r refresher) find(ctx context.Context, tables ...int) (source *lake.Table, states [companions]*lake.Table, err error) {
	for _, table := range tables {
		if states[table], err = r.lake.Find(ctx, r.table+companionSuffixes[table]); err != nil {
			return nil, states, err
		}
	}
	source, err = r.lake.Find(ctx, r.table)
	return source, states, err
}

// follower is a derived table as it should be, and as it is.
type follower struct {
	Target
	state *lake.Table
}

// follow calls build for each month that lags in one of some tables that are made from one read. Rows that one of them
// has already must do it no harm. The source's files are given by month.
func (r refresher) follow(ctx context.Context, source *lake.Table, months map[int32][]*lake.File, build func(Update) error, tables ...follower) error {
	for _, t := range tables {
		for _, month := range coveredPartitions(t.state) {
			months[month] = slices.Clip(months[month]) // a month that has lost all its rows gets an entry too
		}
	}
	var updates []Update
	for _, month := range slices.Backward(slices.Sorted(maps.Keys(months))) {
		unread, rebuild := map[*lake.File]bool{}, false
		for _, t := range tables {
			fresh, invalid := t.lacks(t.state, source, month, months[month])
			rebuild = rebuild || invalid
			for _, f := range fresh {
				unread[f] = true
			}
		}
		if (rebuild || len(unread) > 0) && (r.days.touches(month) || source.Def.Partition == schema.Unpartitioned) {
			read := slices.DeleteFunc(slices.Clone(months[month]), func(f *lake.File) bool { return !rebuild && !unread[f] })
			updates = append(updates, Update{Partition: month, Read: read, Rebuild: rebuild})
		}
	}
	progress := Progress{Table: tables[0].Name, Total: len(updates)}
	if len(updates) > 0 && r.report != nil {
		r.report(progress)
	}
	built := func(month int32) {
		if progress.Month, progress.Done = schema.Monthly.Label(month), progress.Done+1; r.report != nil {
			r.report(progress)
		}
	}
	if r.crew.Nodes > 0 && len(updates) > 1 && source.Def.Partition != schema.Unpartitioned {
		return r.share(ctx, updates, progress.Table == r.table+schema.SampleSuffix, built)
	}
	for _, u := range updates {
		err := build(u)
		if errors.Is(err, errDiscarded) {
			err = build(Update{Partition: u.Partition, Read: months[u.Partition], Rebuild: true})
		}
		if err != nil {
			return fmt.Errorf("refresh %s for %s: %w", progress.Table, schema.Monthly.Label(u.Partition), err)
		}
		built(u.Partition)
	}
	return nil
}
