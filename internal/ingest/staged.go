package ingest

import (
	"context"
	"reflect"
	"slices"

	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/wrangle"
)

// staged is some records, parsed and written for a state of their table. It is most of a delivery's work and needs no
// turn, so ingesters do it side by side.
type staged struct {
	on         *lake.Table
	records    []*record
	wrangler   *wrangle.Wrangler
	origins    map[*record]*wrangle.Origin
	used       *usage
	suppressed int64
	// files is nil if no record has a row.
	files *written
}

// stage gives nil if the table, which may be nil, has all the records.
func (d *delivery) stage(ctx context.Context, t *lake.Table) (_ *staged, err error) {
	records, err := d.route.due(ctx, t, d.records)
	if err != nil || len(records) == 0 {
		return nil, err
	}
	def, err := d.definition(t, records)
	if err != nil {
		return nil, err
	}
	screen, err := d.lake.Privacy().Screen(ctx, def, def.Declared, "")
	if err != nil {
		return nil, err
	}
	s := &staged{on: t, records: records, origins: map[*record]*wrangle.Origin{}}
	if !d.trusted {
		s.used = readUsage(t, records[0].Received)
	}
	s.wrangler, err = wrangle.New(wrangle.Options{Screen: screen, Reading: wrangle.Reading{Zone: def.Timezone}, Def: def, Workers: 4, ScratchDir: d.lake.ScratchDir()})
	if err != nil {
		return nil, err
	}
	if err := d.write(ctx, s); err != nil {
		s.wrangler.Close()
		return nil, err
	}
	return s, nil
}

func (d *delivery) write(ctx context.Context, s *staged) error {
	feed, err := s.wrangler.NewFeed()
	if err != nil {
		return err
	}
	resolved := make([]*wrangle.Record, len(s.records))
	for i, r := range s.records {
		resolved[i] = &r.Record
	}
	d.resolver.Resolve(ctx, s.on, resolved)
	var rows int64
	for i, r := range s.records {
		origin, err := feed.Add(resolved[i], s.used.of(r.App))
		if err != nil {
			return err
		}
		s.origins[r], rows, s.suppressed = origin, rows+origin.Rows(), s.suppressed+origin.Suppressed()
	}
	layout, err := feed.Fit(s.on.LastColumnID())
	if err != nil || rows == 0 {
		return err
	}
	if err := (&rules{lake: d.lake, engine: d.engine, table: d.table, stored: s.on, lenient: true}).attach(ctx, layout); err != nil {
		return err
	}
	if err := chooseLiveIndexed(s.on, layout, rows); err != nil {
		return err
	}
	s.files, err = writeRows(ctx, d.lake, d.table, layout, s.wrangler.Pieces())
	return err
}

// discard is for what no commit has been offered.
func (s *staged) discard(l *lake.Lake) {
	if s != nil {
		s.wrangler.Close()
		s.files.discard(l)
	}
}

// restage gives what is right for a state of the table: s itself, unless more than rows has changed since.
func (d *delivery) restage(ctx context.Context, s *staged, t *lake.Table) (*staged, error) {
	if s != nil && s.on == t {
		return s, nil
	}
	if s != nil && s.on != nil && t != nil && definedAlike(s.on, t) {
		if due, err := d.route.due(ctx, t, d.records); err == nil && slices.Equal(due, s.records) {
			s.countMisfitsOf(t)
			return s, nil
		}
	}
	s.discard(d.lake)
	return d.stage(ctx, t)
}

func definedAlike(a, b *lake.Table) bool {
	bare := func(t *lake.Table) *schema.Table {
		def := t.Def.Clone()
		for i := range def.Columns {
			def.Columns[i].Misfits = 0
		}
		return def
	}
	return a.UUID == b.UUID && a.LastColumnID() == b.LastColumnID() && awaitsRows(a) == awaitsRows(b) &&
		a.Properties[usageProperty] == b.Properties[usageProperty] && reflect.DeepEqual(bare(a), bare(b))
}

// countMisfitsOf takes in the misfits that other commits have added.
func (s *staged) countMisfitsOf(t *lake.Table) {
	for i := 0; s.files != nil && i < len(s.files.def.Columns); i++ {
		c := &s.files.def.Columns[i]
		if at := t.Def.Index(c.Name); at >= 0 {
			c.Misfits = t.Def.Columns[at].Misfits
		}
	}
}
