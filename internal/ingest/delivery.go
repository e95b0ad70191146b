package ingest

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"tarn/internal/engine"
	"tarn/internal/identity"
	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/wrangle"
)

// Counts say what became of events.
type Counts struct {
	Rows       int64 `json:"rows"`
	Rejected   int64 `json:"rejected"`
	Duplicates int64 `json:"duplicates"`
	// Suppressed are about people on the suppression list.
	Suppressed int64 `json:"suppressed,omitempty"`
}

func (c *Counts) add(other Counts) {
	c.Rows, c.Rejected, c.Duplicates = c.Rows+other.Rows, c.Rejected+other.Rejected, c.Duplicates+other.Duplicates
	c.Suppressed += other.Suppressed
}

// A route is how records reach a table: live, or by a replay.
type route interface {
	// due picks the records that a state of a table or of its rejects lacks. The state may be nil.
	due(ctx context.Context, t *lake.Table, records []*record) ([]*record, error)
	// change starts the commit of some records.
	change(records []*record) *lake.Change
}

// delivery is one commit of records to one table, and before it that of their rejects.
type delivery struct {
	lake    *lake.Lake
	engine  *engine.Engine
	route   route
	table   string
	records []*record
	// patience is how long to wait for the table's turn.
	patience time.Duration
	// trusted records come from a source, and so have none of a write key's limits.
	trusted bool
	// resolver may be nil.
	resolver *identity.Resolver

	counts Counts
	// Of the last plan: its sieves, the files that it adds, and those that held only retries.
	sieves        []*sieve
	added, unused []*lake.File
}

func (d *delivery) run(ctx context.Context) (counts Counts, err error) {
	defer func() {
		// Whatever one table's events set off, the others go on, and these stay in the stream.
		if failure := recover(); failure != nil {
			err = fmt.Errorf("internal error: %v", failure)
		}
	}()
	defer d.lake.Lease()()
	turn := d.lake.Turn(d.table)
	defer turn.Release()
	defer d.endAttempt(nil)
	var ahead *staged
	defer func() { ahead.discard(d.lake) }()
	t, err := d.lake.Find(ctx, d.table)
	if err == nil {
		ahead, err = d.stage(ctx, t)
	}
	if ahead == nil {
		return Counts{}, err
	}
	t, err = d.lake.Commit(ctx, d.table, func(t *lake.Table) (*lake.Change, error) {
		d.lake.Discard(d.added...) // the last attempt has certainly failed
		d.endAttempt(nil)
		d.counts = Counts{Rejected: d.counts.Rejected}
		waiting, stop := context.WithTimeout(ctx, d.patience)
		defer stop()
		if err := turn.Take(waiting); err != nil {
			return nil, err
		}
		if now, err := d.lake.Find(ctx, d.table); err != nil || now.Sequence() != t.Sequence() {
			return nil, cmp.Or(err, lake.ErrOutdated)
		}
		s, err := d.restage(ctx, ahead, t)
		if ahead = nil; s == nil {
			return nil, err
		}
		return d.plan(ctx, t, s)
	})
	if err != nil {
		return Counts{Rejected: d.counts.Rejected}, err
	}
	d.endAttempt(t)
	return d.counts, nil
}

func (d *delivery) plan(ctx context.Context, t *lake.Table, s *staged) (*lake.Change, error) {
	defer s.wrangler.Close()
	records, files := s.records, s.files
	d.counts.Suppressed = s.suppressed
	if err := d.commitRejects(ctx, s.wrangler, records, s.origins); err != nil || files == nil {
		files.discard(d.lake)
		return nil, err
	}
	change := d.route.change(records)
	change.Add, d.counts.Rows = files.files, d.lake.Draft(d.table, files.def, files.files).Rows()
	var old *schema.Table
	if t != nil {
		old = t.Def
	}
	if def := files.definition(files.def, old); !reflect.DeepEqual(def, old) {
		change.Def = def
	}
	if err := s.used.record(change); err != nil {
		return nil, err
	}
	if err := d.dropRetries(ctx, t, records, files, change); err != nil {
		files.discard(d.lake)
		return nil, err
	}
	return change, nil
}

// definition is the table's, or what a new one starts from.
func (d *delivery) definition(t *lake.Table, records []*record) (*schema.Table, error) {
	const sampleBytes = 1 << 20
	switch {
	case t != nil && awaitsRows(t):
		seed, err := d.definition(nil, records)
		if err != nil {
			return nil, err
		}
		return wrangle.Reseed(seed, t.Def.Declared, t.LastColumnID())
	case t != nil:
		return t.Def, nil
	case slices.ContainsFunc(records, func(r *record) bool { return r.Tracking && len(r.Lines) > 0 }):
		return wrangle.TrackingDef(), nil
	}
	var sample []byte
	for i := 0; i < len(records) && len(sample) < sampleBytes; i++ {
		sample = append(sample, records[i].Lines...)
	}
	return wrangle.RowsDef(sample, d.lake.ScratchDir())
}

// chooseLiveIndexed picks the attributes with sketches from the first batch that shows any, or one that dwarfs the table.
func chooseLiveIndexed(t *lake.Table, layout *wrangle.Layout, rows int64) (err error) {
	const fewest = 100
	if def := layout.Def; def.Roles.User != "" && !def.IndexChosen && rows >= fewest && (len(def.Indexed) == 0 || rows >= 10*t.Rows()) {
		def.Indexed, err = layout.Attributes()
	}
	return err
}

// writeRows is write without sketches, which follow later.
func writeRows(ctx context.Context, l *lake.Lake, table string, layout *wrangle.Layout, pieces []wrangle.Piece) (*written, error) {
	return write(ctx, l, table, layout, &schema.Table{}, pieces, 1, new(atomic.Int64))
}

// commitRejects comes before the rows, and has positions of its own, so a redo loses none and doubles none.
func (d *delivery) commitRejects(ctx context.Context, w *wrangle.Wrangler, records []*record, origins map[*record]*wrangle.Origin) error {
	records = slices.DeleteFunc(slices.Clone(records), func(r *record) bool { return !origins[r].HasRejects() })
	if len(records) == 0 {
		return nil
	}
	name := d.table + schema.RejectsSuffix
	var rejected int64
	_, err := d.lake.Commit(ctx, name, func(t *lake.Table) (*lake.Change, error) {
		rejected = 0
		due, err := d.route.due(ctx, t, records)
		if err != nil || len(due) == 0 {
			return nil, err
		}
		layout, omitted := w.RejectsLayout(), maps.Clone(origins)
		for _, r := range due {
			delete(omitted, r)
		}
		for _, origin := range omitted {
			layout.Omit(origin)
		}
		files, err := writeRows(ctx, d.lake, name, layout, w.RejectedPieces())
		if err != nil {
			return nil, err
		}
		change := d.route.change(due)
		if change.Add = files.files; t == nil {
			change.Def = layout.Def
		}
		for _, f := range files.files {
			rejected += f.Rows
		}
		return change, nil
	})
	if err == nil {
		d.counts.Rejected += rejected
	}
	return err
}
