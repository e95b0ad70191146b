package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/zeebo/xxh3"

	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/wrangle"
)

// Notes of a load's commit.
const (
	FilesNote = "files"
	// loadNote is the same in a load's commit of rows and in that of its rejects.
	loadNote = "load"
)

// commit is the second pass and the commit. If the table changes meanwhile, it fits the rows to the new state, and
// writes its files again only if they no longer suit it.
func (j *job) commit(ctx context.Context) (*Result, error) {
	var result *Result
	var files *written
	var filesOf []*input
	offered := false
	defer j.ids.close()
	table, err := j.lake.Commit(ctx, j.Table, func(t *lake.Table) (*lake.Change, error) {
		offered = false // the last attempt, if any, has certainly failed
		inputs, layout, err := j.fit(ctx, t)
		if err != nil {
			return nil, err
		}
		if result = j.describe(inputs, layout); len(inputs) == 0 {
			return nil, nil
		}
		if files == nil || !slices.Equal(inputs, filesOf) || !files.fits(layout.Def) {
			files.discard(j.lake)
			pieces := j.wrangler.Pieces()
			for _, piece := range pieces {
				j.Progress.ToWrite.Add(piece.Bytes)
			}
			if files, err = write(ctx, j.lake, j.Table, layout, layout.Def, pieces, j.workers, &j.Progress.Written); err != nil {
				return nil, err
			}
			filesOf, result = inputs, j.describe(inputs, layout) // rules may have set rows aside
		}
		change, err := j.change(ctx, t, inputs, layout, files, result)
		offered = err == nil
		return change, err
	})
	if !offered {
		files.discard(j.lake)
		return result, err
	}
	defer files.sketches.Close()
	if err != nil {
		return nil, err
	}
	// The sketch files can then reuse the spool's memory, which is quicker than any other.
	go j.wrangler.Close()
	if j.ids.committed(ctx, table); !j.ids.dropped() { // else they have seen too much, and are made from the table
		result.noteUpkeep(files.sketches.Commit(ctx, table, files.files))
	}
	return result, nil
}

func (j *job) change(ctx context.Context, t *lake.Table, inputs []*input, layout *wrangle.Layout, files *written, result *Result) (change *lake.Change, err error) {
	change = &lake.Change{Action: j.action(inputs), Undoable: true, Add: slices.Clone(files.files), Notes: notes(inputs)}
	def := files.definition(layout.Def, j.def)
	if result.setDefinition(def, files.misfits); t == nil || !reflect.DeepEqual(def, t.Def) { // j.def may be a seed
		change.Def = def
	}
	if err := j.dropRepeats(ctx, t, inputs, files, change, result); err != nil {
		return nil, err
	}
	removed, err := changeStored(ctx, j.engine, t, def, replacedPaths(inputs), change, j.workers)
	if err != nil {
		return nil, err
	}
	result.Replaced += removed
	for _, in := range inputs {
		in.entry.Clashed = j.ids.clashed() && j.Mode != Upsert
	}
	if err := j.ledger.record(j.lake, j.Table, change, entries(inputs)); err != nil {
		return nil, err
	}
	if result.Rejected > 0 {
		// Undo needs loads to commit their rejects and their rows in one order.
		if err := j.takeTurn(ctx); err != nil {
			return nil, err
		}
	}
	return change, j.commitRejects(ctx, inputs, change.Notes)
}

// fit lays the inputs that are still new out for a state of the table. The layout is nil if there are none.
func (j *job) fit(ctx context.Context, t *lake.Table) ([]*input, *wrangle.Layout, error) {
	zone, declared := j.zone(), j.declared
	if err := j.look(t); err != nil {
		return nil, nil, err
	}
	inputs, err := j.settleInputs()
	if err != nil {
		return nil, nil, err
	}
	if j.def == nil && !slices.ContainsFunc(inputs, func(in *input) bool { return in.origin.Rows() > 0 }) {
		return nil, nil, empty{j.nothingToLoad()}
	}
	if len(inputs) == 0 {
		return nil, nil, nil
	}
	if j.def != nil && j.def.Roles.Time != j.wrangler.Time() || zone != j.zone() || !reflect.DeepEqual(declared, j.declared) {
		return nil, nil, fmt.Errorf("another command has given the table %s another time, zone or definition meanwhile: run this one again", j.Table)
	}
	fit := j.wrangler.Fit
	if j.tracking() {
		fit = j.wrangler.FitLive
	}
	retype, err := j.replacesAll(ctx, t, replacedPaths(inputs))
	if err != nil {
		return nil, nil, err
	}
	layout, err := fit(wrangle.Target{
		Retype: retype, Def: cmp.Or(j.agreed, j.def), LastID: max(t.LastColumnID(), lastFieldID(j.agreed)), Roles: j.Roles, Timezone: zone,
		Exact: func(c schema.Column) bool { return exactAsDouble(t, c) },
	})
	if err != nil {
		return nil, nil, unreadable{err}
	}
	if j.def == nil {
		if err := checkKept(ctx, j.lake, j.Table, nil, layout.Def); err != nil {
			return nil, nil, err
		}
	}
	j.omitAllBut(layout, inputs)
	if err := j.attachRules(ctx, t, layout); err != nil {
		return nil, nil, unreadable{err}
	}
	return inputs, layout, j.chooseIndexed(t, inputs, layout)
}

func (j *job) nothingToLoad() error {
	for _, in := range j.inputs {
		if in.origin != nil {
			if rejected, first := in.origin.Rejected(); rejected > 0 {
				return errors.New("no row could be loaded, so the table was not made; the first is " + first)
			}
		}
	}
	if suppressedIn(j.inputs) > 0 {
		return errors.New("every row is about somebody on the suppression list, so the table was not made")
	}
	return errors.New("the input has no rows, so the table was not made")
}

// chooseIndexed lets a load that dwarfs the table choose again, since a few first rows say little.
func (j *job) chooseIndexed(t *lake.Table, inputs []*input, layout *wrangle.Layout) (err error) {
	def := layout.Def
	var rows int64
	for _, in := range inputs {
		rows += in.origin.Rows()
	}
	switch {
	case j.Index != nil:
		def.Indexed, def.IndexChosen = nil, true
		for _, name := range j.Index {
			c, err := def.Column(name)
			if err != nil {
				return fmt.Errorf("--index: %w", err)
			}
			if def.Roles.User == "" || !def.Indexable(c) {
				return fmt.Errorf("--index %s: sketches need a table with a user, and a text or boolean column without a role", name)
			}
			if !slices.Contains(def.Indexed, c.Name) {
				def.Indexed = append(def.Indexed, c.Name)
			}
		}
	case def.Roles.User != "" && !def.IndexChosen && (j.def == nil || t == nil || rows >= 10*t.Rows()):
		def.Indexed, err = layout.Attributes()
	}
	return err
}

func (j *job) omitAllBut(layout *wrangle.Layout, kept []*input) {
	for _, in := range j.inputs {
		if len(kept) > 0 && kept[0] == in {
			kept = kept[1:]
		} else if in.origin != nil {
			layout.Omit(in.origin)
		}
	}
}

func entries(inputs []*input) (list []entry) {
	for _, in := range inputs {
		list = append(list, in.entry)
	}
	return list
}

func replacedPaths(inputs []*input) (paths []string) {
	for _, in := range inputs {
		if in.entry.Replaces {
			paths = append(paths, in.origin.Name)
		}
	}
	return paths
}

func (j *job) action(inputs []*input) string {
	if j.Mode == Upsert {
		return "upsert"
	}
	if len(replacedPaths(inputs)) > 0 {
		return lake.ReplaceAction
	}
	return "load"
}

func notes(inputs []*input) map[string]string {
	hash := xxh3.New()
	for _, in := range inputs {
		_, _ = hash.WriteString(in.entry.Hash + in.entry.Reading) // a hash cannot fail
	}
	files := inputs[0].origin.Name
	if len(inputs) > 1 {
		files += fmt.Sprintf(" and %d more", len(inputs)-1)
	}
	return map[string]string{FilesNote: files, loadNote: fmt.Sprintf("%016x", hash.Sum64())}
}
