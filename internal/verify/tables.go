package verify

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"tarn/internal/derive"
	"tarn/internal/ingest"
	"tarn/internal/lake"
	"tarn/internal/rollup"
	"tarn/internal/schema"
)

// mostReaders bounds the row groups in memory.
const mostReaders = 4

// family checks a table and its companions. Those come first, so that none is ahead of the state that it is compared with.
func (c *check) family(ctx context.Context, owner string, companions []string) error {
	defer c.Lake.Lease()()
	var derived []*lake.Table
	for _, name := range companions {
		t, err := c.table(ctx, name)
		if err != nil {
			return err
		} else if t != nil && isDerived(name) {
			derived = append(derived, t)
		}
	}
	source, err := c.table(ctx, owner)
	if source == nil {
		return err
	}
	err = c.blame(source.CheckIDs(ctx, c.Engine), Finding{
		Table: owner, Kind: Derived, Fix: rebuilt, mend: func(context.Context) error { return c.Lake.DropIDs(owner) },
	})
	comparer := derive.Comparer{Lake: c.Lake, Engine: c.Engine, Source: source}
	for i := 0; i < len(derived) && err == nil; i++ {
		var months []int32
		state := derived[i]
		if schema.IsRollup(state.Name) {
			months, err = rollup.Differing(ctx, c.Engine, state, source)
		} else {
			months, err = comparer.Differing(ctx, state)
		}
		for _, month := range months {
			c.add(c.ofMonth(state.Name, month, "tables/"+state.Name, schema.Monthly.Label(month)+" differs from the rows of "+owner))
		}
	}
	return err
}

// blame turns an error into a finding if a file is at fault, and else returns it.
func (c *check) blame(err error, f Finding) error {
	damage, damaged := errors.AsType[*lake.Damage](err)
	if !damaged {
		return err
	}
	f.File, f.Problem = damage.Name, damage.Problem()
	c.add(f)
	return nil
}

func isKept(table string) bool { return strings.HasSuffix(table, schema.KeptSketchesSuffix) }

func isDerived(table string) bool {
	_, companion := schema.Owner(table)
	return companion && !isKept(table) && !strings.HasSuffix(table, schema.RejectsSuffix) && !strings.HasSuffix(table, schema.IdentitiesSuffix)
}

// table gives the table if all its current files are intact, and else nil.
func (c *check) table(ctx context.Context, name string) (*lake.Table, error) {
	t, wreck, err := c.Lake.Inspect(ctx, name)
	if wreck != nil {
		c.Tables++
		c.add(c.ofWreck(name, wreck))
	}
	if t == nil {
		return nil, err
	}
	c.Tables, c.Files, c.Bytes = c.Tables+1, c.Files+len(t.MetadataFiles()), c.Bytes+t.Bytes()
	if err := errors.Join(c.history(ctx, t), c.attachments(t)); err != nil {
		return nil, err
	}
	casualties, err := readAll(ctx, t)
	if err != nil {
		return nil, err
	}
	intact := t
	for i, casualty := range casualties {
		if c.Files += 1 + len(t.Files[i].Deletes); casualty != nil {
			intact = nil
			c.add(c.ofCasualty(t, casualty))
		}
	}
	return intact, nil
}

// readAll has an entry for each of the table's files.
func readAll(ctx context.Context, t *lake.Table) ([]*lake.Casualty, error) {
	casualties := make([]*lake.Casualty, len(t.Files))
	var taken atomic.Int64
	readers, ctx := errgroup.WithContext(ctx)
	for range min(runtime.GOMAXPROCS(0), mostReaders) {
		readers.Go(func() (err error) {
			var checker lake.Checker
			for i := taken.Add(1) - 1; i < int64(len(t.Files)) && err == nil; i = taken.Add(1) - 1 {
				casualties[i], err = checker.Check(ctx, t, t.Files[i])
			}
			return err
		})
	}
	return casualties, readers.Wait()
}

func (c *check) history(ctx context.Context, t *lake.Table) error {
	f := Finding{Table: t.Name, Kind: Derived, Fix: rebuilt, mend: func(ctx context.Context) error { return c.Lake.Purge(ctx, t.Name) }}
	if !isDerived(t.Name) {
		f.Kind, f.Lost, f.Fix = History, "no rows, but the table's earlier snapshots, and with them undo", restoreOrRepair
	}
	return c.blame(t.CheckHistory(ctx), f)
}

func (c *check) attachments(t *lake.Table) error {
	for _, key := range t.AttachmentKeys("") {
		for _, name := range t.Attachments(key) {
			f := Finding{Table: t.Name, Kind: Derived, Fix: rebuilt, mend: func(ctx context.Context) error { return c.Lake.Detach(ctx, t.Name, key, name) }}
			if key == ingest.BuriedKey {
				f.Kind, f.Lost = Ledger, "no rows, but the record that some live events were deleted"
				f.Fix = restoreOrRepair + "; a replay would then bring those events back"
			} else if !strings.HasPrefix(key, "attribution.") {
				f.Kind, f.Lost = Ledger, "no rows, but the record that some files were loaded"
				f.Fix = restoreOrRepair + "; a load or a source would then take those files for new ones"
			}
			c.Files++
			_, err := t.ReadAttachment(name)
			if err := c.blame(err, f); err != nil {
				return err
			}
		}
	}
	return nil
}

// ofMonth is for sketches, samples and rollups, which go by whole months.
func (c *check) ofMonth(table string, month int32, file, problem string) Finding {
	f := Finding{
		Table: table, File: file, Kind: Derived, Problem: problem, Fix: rebuilt,
		mend: func(ctx context.Context) error { return derive.Discard(ctx, c.Lake, table, month) },
	}
	if isKept(table) {
		f.Kind, f.Lost = Data, "the kept sketches of "+schema.Monthly.Label(month)
		f.Fix = restoreOrRepair + "; `tarn sketch import` takes them in again"
	}
	return f
}

func (c *check) ofCasualty(t *lake.Table, casualty *lake.Casualty) Finding {
	file := casualty.File
	if isDerived(t.Name) || isKept(t.Name) {
		return c.ofMonth(t.Name, file.Partition, casualty.Name, casualty.Problem())
	}
	f := Finding{
		Table: t.Name, File: casualty.Name, Kind: Data, Problem: casualty.Problem(), LostRows: casualty.Lost,
		Lost: rows(casualty.Lost), Fix: restoreOrRepair + howToRefill(t, file),
		mend: func(ctx context.Context) error { return c.Lake.Salvage(ctx, t.Name, casualty) },
	}
	if t.Def.Partition != schema.Unpartitioned {
		f.Lost += " of " + t.Def.Partition.Label(file.Partition)
	}
	if casualty.Name != file.Name {
		f.Lost += ", since it no longer says which rows of " + file.Name + " are deleted"
	}
	return f
}

func rows(n int64) string { return humanize.Comma(n) + " row(s)" }

// howToRefill goes by the bounds of _source, which are in the manifest.
func howToRefill(t *lake.Table, f *lake.File) string {
	column, err := t.Def.Column(schema.SourceColumn)
	if _, companion := schema.Owner(t.Name); companion || err != nil {
		return ""
	}
	const live = "stream:"
	stats := f.Stats(column.ID)
	low, high := string(stats.Low), string(stats.High)
	switch {
	case low == "":
		return ""
	case strings.HasPrefix(low, live) && strings.HasPrefix(high, live):
		return "; `tarn replay` then brings back what the archive has"
	case low == high:
		return fmt.Sprintf("; `tarn load %s %s --replace` then brings the rows back", t.Name, low)
	}
	return fmt.Sprintf("; then load their files again with --replace, or replay their events: their %s lies from %s to %s", schema.SourceColumn, low, high)
}

func (c *check) ofWreck(table string, w *lake.Wreck) Finding {
	f := Finding{
		Table: table, File: w.Name, Kind: Metadata, Problem: w.Problem(), LostRows: w.Lost, Fix: restoreOrRepair,
		mend: func(ctx context.Context) error { return c.mendWreck(ctx, table, w) },
	}
	const stillThere = "; until an hour after that its Parquet files stay in the table's data folder, to be copied out and loaded"
	switch {
	case schema.IsRollup(table) && w.Hopeless:
		f.Kind, f.Fix = Derived, "`tarn verify` drops the rollup, and `tarn rollup create` makes it again"
	case isDerived(table):
		f.Kind, f.LostRows, f.Fix = Derived, 0, rebuilt
	case w.Hopeless:
		f.Lost, f.Fix = "the whole table", f.Fix+stillThere
	case w.Harmless():
		f.Lost = "no rows, but the table's earlier snapshots, and with them undo"
	default:
		lost := []string{"undo"}
		if w.Back {
			lost, f.Fix = append(lost, "the table's last commit"), f.Fix+"; then repeat the last load or delete, or replay the last events"
		}
		if w.Lost > 0 {
			lost, f.Fix = append(lost, rows(w.Lost)), f.Fix+stillThere
		}
		if w.Unsure {
			lost = append(lost, "the record of which rows are deleted, so some may be back or gone")
		}
		f.Lost = strings.Join(lost, "; ")
	}
	return f
}

func (c *check) mendWreck(ctx context.Context, table string, w *lake.Wreck) error {
	if isDerived(table) && !schema.IsRollup(table) {
		return c.Lake.Drop(ctx, table)
	}
	if err := c.Lake.Mend(ctx, table, w); err != nil {
		return err
	}
	t, err := c.Lake.Find(ctx, table)
	if t == nil || !schema.IsRollup(table) && !isKept(table) {
		return err
	}
	// What they say that they hold must go with their files.
	months, err := derive.Doubtful(t)
	for i := 0; i < len(months) && err == nil; i++ {
		err = derive.Discard(ctx, c.Lake, table, months[i])
	}
	return err
}
