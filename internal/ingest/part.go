package ingest

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"tarn/internal/crew"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/source"
	"tarn/internal/wrangle"
)

// partTask is both passes of a load, for some of its files and without the commit.
const partTask crew.Kind[part, *partDone] = "load"

// TeachLoading has a node help with large loads.
func TeachLoading(h *crew.Hand, l *lake.Lake, eng *engine.Engine) {
	partTask.Teach(h, func(ctx context.Context, p part) (*partDone, error) { return p.run(ctx, l, eng) })
}

type part struct {
	Request Request
	// Agreed, if set, has the columns that all parts are to write.
	Agreed *handedDef
}

type partDone struct {
	// Basis stands for the table's definition as the part found it.
	Basis              string
	Def                *handedDef
	Inputs             []partInput
	Files, Rejects     []lake.Handover
	Misfits            map[string]int64
	Notes, ScreenNotes []string
}

type partInput struct {
	Entry entry
	Tally wrangle.Tally
	// Written says that the part's files have its rows.
	Written bool
}

// handedDef has what a definition's own JSON leaves to Iceberg.
type handedDef struct {
	Def      *schema.Table
	IDs      []int
	Required []bool
}

func handDef(def *schema.Table) *handedDef {
	h := &handedDef{Def: def}
	for _, c := range def.Columns {
		h.IDs, h.Required = append(h.IDs, c.ID), append(h.Required, c.Required)
	}
	return h
}

func (h *handedDef) table() *schema.Table {
	if h == nil {
		return nil
	}
	def := h.Def.Clone()
	for i := range def.Columns {
		def.Columns[i].ID, def.Columns[i].Required = h.IDs[i], h.Required[i]
	}
	return def
}

// basis changes with all that decides how rows are written for a table, which may be nil.
func (j *job) basis(t *lake.Table) string {
	def := &schema.Table{Declared: j.declared}
	if j.def != nil {
		def = j.def.Clone()
	}
	// Live events change these all the time.
	def.Indexed, def.Columns = nil, slices.DeleteFunc(def.Columns, func(c schema.Column) bool { return c.Name == schema.ExtraColumn })
	for i := range def.Columns {
		def.Columns[i].Misfits = 0
	}
	text, _ := json.Marshal(handDef(def)) // it is text and numbers
	return fmt.Sprintf("%x %d", xxh3.Hash(text), t.LastColumnID())
}

func (p part) run(ctx context.Context, l *lake.Lake, eng *engine.Engine) (_ *partDone, err error) {
	defer l.Lease()()
	if p.Request.Files, err = source.Reattach(ctx, p.Request.Files); err != nil {
		return nil, err
	}
	j, t, err := begin(ctx, l, eng, p.Request)
	if err != nil {
		return nil, err
	}
	defer j.wrangler.Close()
	if err := j.read(ctx); err != nil {
		return nil, err
	}
	j.agreed = p.Agreed.table()
	fresh, layout, err := j.fit(ctx, t)
	if err != nil {
		return nil, err
	} else if layout == nil {
		return nil, errAlone
	}
	rows, err := write(ctx, l, j.Table, layout, &schema.Table{}, j.wrangler.Pieces(), j.workers, new(atomic.Int64))
	if err != nil {
		return nil, err
	}
	defer rows.sketches.Close()
	rejects, err := j.writeRejects(ctx, fresh)
	if err == nil {
		err = l.AwaitUploads(slices.Concat(rows.files, rejects)...)
	}
	if err != nil {
		rows.discard(l)
		return nil, err
	}
	done := &partDone{
		Basis: j.basis(t), Def: handDef(layout.Def), Files: lake.Hand(rows.files), Rejects: lake.Hand(rejects), Misfits: rows.misfits,
		Notes: layout.Notes, ScreenNotes: screenNotes(j.screen, layout.Def, j.declared.Anonymize, "these rows"),
	}
	for _, in := range j.inputs {
		if in.origin == nil { // another command has loaded it meanwhile
			return nil, errAlone
		}
		written := len(fresh) > 0 && fresh[0] == in
		if done.Inputs = append(done.Inputs, partInput{in.entry, in.origin.Tally(), written}); written {
			fresh = fresh[1:]
		}
	}
	return done, nil
}

func lastFieldID(def *schema.Table) (last int) {
	for i := 0; def != nil && i < len(def.Columns); i++ {
		last = max(last, def.Columns[i].ID)
	}
	return last
}

// agree gives the definition that one load of all the parts' files would have, or nil where only that load can tell.
func agree(parts []*partDone, lastID int) *schema.Table {
	agreed := parts[0].Def.table()
	lastID = max(lastID, lastFieldID(agreed))
	for _, p := range parts[1:] {
		def := p.Def.table()
		if p.Basis != parts[0].Basis || def.Roles != agreed.Roles || !slices.Equal(def.Split, agreed.Split) || !slices.Equal(def.Sort, agreed.Sort) {
			return nil
		}
		for _, c := range def.Columns {
			at := agreed.Index(c.Name)
			if at < 0 {
				lastID++
				c.ID = lastID
				agreed.Columns = slices.Insert(agreed.Columns, agreed.Index(schema.ExtraColumn), c)
				continue
			}
			known := &agreed.Columns[at]
			switch {
			case known.Spelling != c.Spelling && known.Spelling != "" && c.Spelling != "":
				return nil
			case widens(known.Type, c.Type):
				lastID++
				c.ID = lastID
				*known = c
			case known.Type != c.Type && !widens(c.Type, known.Type):
				return nil
			}
		}
	}
	if len(agreed.Columns) >= schema.MaxColumns {
		return nil
	}
	return agreed
}

func widens(from, to schema.Type) bool {
	return from == schema.Unknown && to != schema.Unknown || from == schema.Long && to == schema.Double
}

// suits reports whether a part's files are right for a table with this definition.
func (p *partDone) suits(def *schema.Table) bool {
	own := p.Def.table()
	own.Indexed = def.Indexed // they have no sketches
	return (&written{def: own}).fits(def)
}
