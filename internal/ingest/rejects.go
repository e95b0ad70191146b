package ingest

import (
	"context"
	"slices"
	"sync/atomic"

	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/wrangle"
)

// commitRejects stores the rejects before the rows, with a ledger of their own, so that a load that is killed between
// the two commits loses none and doubles none when it is run again.
func (j *job) commitRejects(ctx context.Context, inputs []*input, notes map[string]string) error {
	name := j.Table + schema.RejectsSuffix
	_, err := j.lake.Commit(ctx, name, func(t *lake.Table) (*lake.Change, error) {
		done, err := readLedger(t, nil)
		if err != nil {
			return nil, err
		}
		var due []*input
		for _, in := range inputs {
			stored, known := done.byHash[in.entry.key()]
			if in.entry.Replaces {
				stored = done.last(in.file.Path)
				known = stored.Hash == in.entry.Hash && stored.Reading == in.entry.Reading && !stored.Appended
			}
			if rejected, _ := in.origin.Rejected(); !known && (rejected > 0 || j.ids.clashed() || in.entry.Replaces && stored.Path != "") {
				due = append(due, in)
			}
		}
		if len(due) == 0 {
			return nil, nil
		}
		files, err := j.rejectsOf(ctx, due)
		if err != nil {
			return nil, err
		}
		clashes, err := j.writeClashes(ctx, due)
		if err != nil {
			return nil, err
		}
		change := &lake.Change{Action: j.action(due), Undoable: true, Add: slices.Concat(files, clashes), Notes: notes}
		if t == nil {
			change.Def = wrangle.RejectsDef()
		}
		if _, err := changeStored(ctx, j.engine, t, wrangle.RejectsDef(), replacedPaths(due), change, j.workers); err != nil {
			return nil, err
		}
		return change, done.record(j.lake, name, change, entries(due))
	})
	return err
}

func (j *job) writeRejects(ctx context.Context, inputs []*input) ([]*lake.File, error) {
	layout := j.wrangler.RejectsLayout()
	j.omitAllBut(layout, inputs)
	w, err := write(ctx, j.lake, j.Table+schema.RejectsSuffix, layout, layout.Def, j.wrangler.RejectedPieces(), j.workers, new(atomic.Int64))
	if err != nil {
		return nil, err
	}
	w.sketches.Close()
	return w.files, nil
}

// rejectsOf gives the files of some inputs' rejects. Those of a shared load can be had only all together.
func (j *job) rejectsOf(ctx context.Context, inputs []*input) ([]*lake.File, error) {
	if j.handedRejects == nil {
		return j.writeRejects(ctx, inputs)
	}
	var wanted int64
	for _, in := range inputs {
		rejected, _ := in.origin.Rejected()
		wanted += rejected
	}
	switch wanted {
	case 0:
		return nil, nil
	case j.lake.Draft("", wrangle.RejectsDef(), j.handedRejects).Rows():
		return j.handedRejects, nil
	}
	return nil, errAlone
}
