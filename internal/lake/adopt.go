package lake

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tarn/internal/lake/catalog"
	"tarn/internal/state"
	"tarn/internal/storage"
)

// CopyState gives another lake this one's database, but for the catalog, and returns the tables that go with it.
// The caller holds a lease. With the catalog in the database they are of the same moment, as after a power cut. With an
// outside one they are later, and companions last, since rejects may be ahead of their table but never behind it.
func (l *Lake) CopyState(ctx context.Context, to *Lake) (tables []*Table, err error) {
	var locations map[string]string
	err = l.db.CopyTo(ctx, to.db, func(moment state.Querier) (err error) {
		if l.services.Catalog == "" {
			locations, err = catalog.Locations(ctx, moment)
		}
		return err
	})
	names := slices.Sorted(maps.Keys(locations))
	if err == nil && locations == nil {
		names, err = l.Tables(ctx)
	}
	if err != nil {
		return nil, err
	}
	for _, name := range names { // a companion's name starts with its table's, and so follows it
		var t *Table
		if locations != nil {
			t, err = l.readTable(name, catalog.Pointer{Location: locations[name]}, nil)
		} else {
			t, err = l.findAnew(ctx, name)
		}
		if err != nil {
			return nil, fmt.Errorf("read the table %s: %w", name, err)
		} else if t != nil {
			tables = append(tables, t)
		}
	}
	return tables, nil
}

// Adopt gives a lake that nobody uses yet another's tables, with their history, and no others. For each that it lacks,
// it first calls bring, which must put the table's portable files into the lake's storage.
func (l *Lake) Adopt(ctx context.Context, tables []*Table, bring func(*Table) error) error {
	earlier, err := l.Tables(ctx)
	if err != nil {
		return err
	}
	for _, name := range earlier {
		if !slices.ContainsFunc(tables, func(t *Table) bool { return t.Name == name }) {
			if err := l.catalog.Drop(ctx, name); err != nil {
				return err
			}
		}
	}
	for _, t := range tables {
		if err := l.adopt(ctx, t, bring); err != nil {
			return fmt.Errorf("copy the table %s: %w", t.Name, err)
		}
	}
	return l.db.SetSettled(ctx, l.Root())
}

func (l *Lake) adopt(ctx context.Context, t *Table, bring func(*Table) error) error {
	have, err := l.findAnew(ctx, t.Name)
	if err != nil || have != nil && have.outline() == t.outline() {
		return err
	}
	if have != nil { // an earlier attempt brought an earlier state
		err = l.catalog.Drop(ctx, t.Name)
	}
	if err == nil {
		err = bring(t)
	}
	if err == nil {
		err = l.replay(ctx, &relocation{from: t, to: l}, inOrder(t.metadata.Snapshots()), "")
	}
	if err != nil {
		return err
	}
	if have, err = l.findAnew(ctx, t.Name); err == nil && (have == nil || have.outline() != t.outline() || !have.atHome()) {
		err = errors.New("it is not the same when it is read back")
	}
	l.cache.Delete(t.Name)
	return err
}

// outline is what a table keeps wherever it lies.
func (t *Table) outline() string {
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(t.Properties)) {
		if strings.HasPrefix(key, "tarn.") && key != uuidProperty {
			fmt.Fprintln(&text, key, t.Properties[key])
		}
	}
	for _, c := range t.Def.Columns {
		fmt.Fprintln(&text, c.ID, c.Name)
	}
	for _, f := range t.Files {
		fmt.Fprintln(&text, f.Name, f.Bytes, f.Sequence, f.LiveRows(), f.Tuple(), OriginOf(f))
	}
	fmt.Fprintln(&text, t.UUID, t.LastColumnID(), t.History())
	return text.String()
}

// findAnew is Find, but takes an outside catalog's own word.
func (l *Lake) findAnew(ctx context.Context, name string) (*Table, error) {
	if err := l.catalog.Refresh(ctx, name); err != nil {
		return nil, err
	}
	return l.Find(ctx, name)
}

// tablesOf lists the tables once it has asked the catalog about each that has files among these.
func (l *Lake) tablesOf(ctx context.Context, entries []storage.Entry) ([]string, error) {
	asked := map[string]bool{}
	for _, entry := range entries {
		parts := strings.Split(entry.Name, "/")
		if len(parts) != 4 || parts[0] != tablesDir || parts[2] != metadataDir || parts[1] == TrialName || asked[parts[1]] {
			continue
		}
		asked[parts[1]] = true
		if err := l.catalog.Refresh(ctx, parts[1]); err != nil {
			return nil, err
		}
	}
	return l.Tables(ctx)
}
