// Package export keeps a copy of a table as folders of Parquet, one a day, for readers that know no Iceberg.
package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"time"

	"tarn/internal/lake"
	"tarn/internal/parallel"
	"tarn/internal/schema"
)

const (
	roundBytes = 256 << 20
	// stagedAtOnce bounds the days in memory, and filesAtOnce the changes that wait for the destination.
	stagedAtOnce, filesAtOnce = 3, 16
)

// Layout says how a day's folder is named.
type Layout string

// The layouts.
const (
	Hive  Layout = "hive"  // date=2024-04-01/app_id=shop/
	Plain Layout = "plain" // 2024/04/01/
)

// Request is one export. Layout, By and Timezone default to those of an earlier export to Dest.
type Request struct {
	Table string
	// Dest is a folder or an s3:// prefix.
	Dest   string
	Layout Layout
	// By names the columns whose values are folders below the day, or is schema.NoColumn alone. A new Hive export
	// takes the app.
	By []string
	// Timezone is the zone of the days. A new export takes the table's.
	Timezone string
	// From and To limit the days that are looked at. Both are included, and empty means no limit.
	From, To string
	// Replace removes an earlier export of another table, or in another shape, and starts anew.
	Replace bool
	// Location is where the DDL says that the files are. The default is Dest.
	Location string

	fileBytes int64
}

// Result counts the days that were written, left and removed, and what was written.
type Result struct {
	Table     string   `json:"table"`
	Dest      string   `json:"dest"`
	Days      int      `json:"days"`
	Unchanged int      `json:"unchanged_days"`
	Removed   int      `json:"removed_days"`
	Files     int      `json:"files"`
	Rows      int64    `json:"rows"`
	Bytes     int64    `json:"bytes"`
	DDL       string   `json:"ddl"`
	Notes     []string `json:"notes,omitempty"`
}

// Check reports what is wrong with a request, whatever the lake holds.
func (r Request) Check() error {
	if r.Layout != "" && r.Layout != Hive && r.Layout != Plain {
		return schema.NotFound("layout", string(r.Layout), []string{string(Hive), string(Plain)})
	}
	for _, day := range []string{r.From, r.To} {
		if _, err := time.Parse(time.DateOnly, day); day != "" && err != nil {
			return fmt.Errorf("%q is no day: write it as 2024-04-01", day)
		}
	}
	switch {
	case r.Dest == "":
		return errors.New("the destination is empty: name a folder or an s3:// prefix")
	case r.To != "" && r.From > r.To:
		return fmt.Errorf("the first day, %s, is after the last, %s", r.From, r.To)
	}
	return nil
}

// run is an export that holds its destination's lock.
type run struct {
	Request
	dest  destination
	table *lake.Table
	shape Shape
	// days are the table's, and stored what the destination has, both by their labels.
	days   map[string]*day
	stored map[string]*storedDay
	result Result
}

// Run brings the destination in step with the table. Wherever it is stopped, no row is there twice, and a day that has
// its _SUCCESS is whole. Exports to one destination take turns.
func Run(ctx context.Context, l *lake.Lake, request Request) (*Result, error) {
	if err := request.Check(); err != nil {
		return nil, err
	}
	// A mistake should not leave a folder behind.
	if t, err := l.Table(ctx, request.Table); err != nil {
		return nil, err
	} else if _, err := shapeOf(t, request, nil); err != nil {
		return nil, err
	}
	ctx, dest, err := openDestination(ctx, l, request.Dest)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", request.Dest, err)
	}
	defer dest.close()
	r := &run{Request: request, dest: dest}
	if err := r.run(ctx, l); err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return &r.result, nil
}

func (r *run) run(ctx context.Context, l *lake.Lake) (err error) {
	// The table is read once it is this export's turn, so that an older state never replaces a newer one.
	defer l.Lease()()
	if r.table, err = l.Table(ctx, r.Table); err != nil {
		return err
	}
	r.result = Result{Table: r.table.Name, Dest: r.dest.url()}
	if err := r.claim(ctx); err != nil {
		return err
	}
	var changed, added []string
	for _, label := range r.labels() {
		switch d, stored := r.days[label], r.stored[label]; {
		case r.current(label):
			r.result.Unchanged++
		case stored == nil || len(stored.files) == 0:
			if d != nil {
				added = append(added, label)
			}
		default:
			changed = append(changed, label)
		}
	}
	// A row with an id may have moved to another day. Its old day must be gone before its new one appears.
	rounds := [][]string{changed}
	if r.table.Def.Roles.ID == "" {
		rounds = r.rounds(changed)
	}
	for _, labels := range append(rounds, r.rounds(added)...) {
		if err := r.replace(ctx, labels); err != nil {
			return err
		}
	}
	return r.describe(ctx)
}

// rounds groups days that are written side by side, and are about roundBytes together.
func (r *run) rounds(labels []string) (rounds [][]string) {
	var bytes int64
	for i, label := range labels {
		if i == 0 || bytes >= roundBytes {
			rounds, bytes = append(rounds, nil), 0
		}
		if rounds[len(rounds)-1] = append(rounds[len(rounds)-1], label); r.days[label] != nil {
			for _, f := range r.days[label].files {
				bytes += f.Bytes
			}
		}
	}
	return rounds
}

func (r *run) current(label string) bool {
	d, stored := r.days[label], r.stored[label]
	return d != nil && stored != nil && stored.holds(d.fingerprint)
}

// labels lists the days that either side has, within the request's range.
func (r *run) labels() []string {
	labels := slices.AppendSeq(slices.Collect(maps.Keys(r.days)), maps.Keys(r.stored))
	slices.Sort(labels)
	return slices.DeleteFunc(slices.Compact(labels), func(label string) bool {
		return label != "" && (label < r.From || r.To != "" && label > r.To)
	})
}

// replace writes days aside, then takes their old files away, and only then shows the new ones. No store swaps
// several files at once, and a day without its flag is the lesser evil.
func (r *run) replace(ctx context.Context, labels []string) error {
	staged := make([][]*stagedFile, len(labels))
	err := parallel.Each(ctx, min(runtime.GOMAXPROCS(0), stagedAtOnce), labels, func(ctx context.Context, i int, label string) (err error) {
		if d := r.days[label]; d != nil {
			if staged[i], err = r.stage(ctx, d); err != nil {
				return fmt.Errorf("export %s: %w", cmp.Or(label, r.table.Name), err)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for i, label := range labels {
		if stored := r.stored[label]; stored != nil && len(stored.files) > 0 && len(staged[i]) == 0 {
			r.result.Removed++
		}
		if err := r.withdraw(ctx, label); err != nil {
			return err
		}
	}
	return r.publish(ctx, labels, staged)
}

func (r *run) withdraw(ctx context.Context, label string) error {
	stored := r.stored[label]
	if stored == nil {
		return nil
	}
	if stored.flagged {
		if err := r.dest.remove(ctx, r.shape.flag(label)); err != nil {
			return err
		}
	}
	delete(r.stored, label)
	return parallel.Each(ctx, filesAtOnce, stored.files, func(ctx context.Context, _ int, f storedFile) error { return r.dest.remove(ctx, f.name) })
}

// publish shows the files of some days, and then their flags.
func (r *run) publish(ctx context.Context, labels []string, staged [][]*stagedFile) error {
	files, flags := slices.Concat(staged...), []string{}
	err := parallel.Each(ctx, filesAtOnce, files, func(ctx context.Context, _ int, f *stagedFile) error { return r.dest.move(ctx, f.path, f.name) })
	if err != nil {
		return err
	}
	for i, label := range labels {
		stored := &storedDay{flagged: true}
		for _, f := range staged[i] {
			stored.files = append(stored.files, storedFile{name: f.name})
			r.result.Rows, r.result.Bytes = r.result.Rows+f.rows, r.result.Bytes+f.bytes
		}
		if len(stored.files) > 0 {
			r.stored[label], flags = stored, append(flags, r.shape.flag(label))
		}
	}
	r.result.Days, r.result.Files = r.result.Days+len(flags), r.result.Files+len(files)
	return parallel.Each(ctx, filesAtOnce, flags, func(ctx context.Context, _ int, flag string) error { return r.dest.write(ctx, flag, nil) })
}
