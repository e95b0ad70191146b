package erase

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"tarn/internal/columnar"
	"tarn/internal/decode"
	"tarn/internal/ingest"
	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/wrangle"
)

// strayBytes bounds the records of one table that wait for its rules.
const strayBytes = 16 << 20

// A recognizer finds the people's records outside a table that derives its user. Rules run on batches, so it is
// offered all records first, and asked about each later.
type recognizer struct {
	*forgetting
	table   *lake.Table
	waiting []wrangle.Stray
	bytes   int
	theirs  map[xxh3.Uint128]bool
}

func strayKey(s wrangle.Stray) xxh3.Uint128 { return xxh3.HashString128(s.Source + s.Context + s.Raw) }

func strayOf(e decode.Event) wrangle.Stray { return wrangle.LiveStray(e.Data, e.App, e.Tracking) }

func (r *recognizer) knows(s wrangle.Stray) bool { return r.theirs[strayKey(s)] }

func (r *recognizer) offer(ctx context.Context, s wrangle.Stray) error {
	if r.waiting, r.bytes = append(r.waiting, s), r.bytes+len(s.Context)+len(s.Raw); r.bytes < strayBytes {
		return nil
	}
	return r.flush(ctx)
}

func (r *recognizer) flush(ctx context.Context) error {
	if len(r.waiting) == 0 {
		return nil
	}
	theirs, err := ingest.Recognize(ctx, r.Lake, r.Engine, r.table, r.people.ScreenOf(r.table.Def), r.waiting)
	for i, is := range theirs {
		if is {
			r.theirs[strayKey(r.waiting[i])] = true
		}
	}
	r.waiting, r.bytes = nil, 0
	return err
}

// recognizeRejects makes the recognizers, and offers each its table's rejects.
func (f *forgetting) recognizeRejects(ctx context.Context, tables []*lake.Table) error {
	defer f.Lake.Lease()()
	f.recognizers = map[string]*recognizer{}
	for _, t := range tables {
		if ownerOf(t.Name) == t.Name && f.people.ScreenOf(t.Def).NeedsRules(t.Def) {
			f.recognizers[t.Name] = &recognizer{forgetting: f, table: t, theirs: map[xxh3.Uint128]bool{}}
		} else if r := f.recognizers[ownerOf(t.Name)]; r != nil && isRejects(t.Name) {
			if err := r.readRejects(ctx, t); err != nil {
				return err
			}
		}
	}
	return nil
}

// lookingUp lists the tables whose rules find a row's user in another table.
func (f *forgetting) lookingUp(ctx context.Context, tables []*lake.Table) (names []string, err error) {
	for _, t := range tables {
		if looks, err := ingest.LooksUsersUp(ctx, f.Engine, t); err != nil {
			return nil, err
		} else if looks {
			names = append(names, t.Name)
		}
	}
	return names, nil
}

// whileLookUpsTell removes the records that nothing would tell as theirs once the look-up tables have lost their rows.
func (f *forgetting) whileLookUpsTell(ctx context.Context) error {
	tables, err := f.tables(ctx)
	if err != nil {
		return err
	}
	names, err := f.lookingUp(ctx, tables)
	if err != nil || len(names) == 0 {
		return err
	}
	if err := f.recognizeRejects(ctx, tables); err != nil {
		return err
	}
	for _, t := range tables {
		if isRejects(t.Name) {
			tally, _, err := f.rewriter.rewrite(ctx, t.Name, forgetAction)
			if f.report.count(tally); err != nil {
				return err
			}
		}
	}
	return f.liveEvents(ctx)
}

func (r *recognizer) readRejects(ctx context.Context, rejects *lake.Table) error {
	columns := slices.DeleteFunc(slices.Clone(rejects.Def.Columns), func(c schema.Column) bool {
		return c.Name != "raw" && c.Name != "context" && c.Name != schema.SourceColumn
	})
	for _, f := range rejects.Files {
		err := rejects.ReadFiles([]*lake.File{withDeleted(f)}, columns, func(batch *columnar.Batch) (err error) {
			for s, row := newSheet(batch, columns), 0; err == nil && row < batch.Rows; row++ {
				err = r.offer(ctx, s.stray(row))
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return r.flush(ctx)
}

// stray is a row of a table of rejects.
func (s *sheet) stray(row int) wrangle.Stray {
	text := func(column string) string { return string(s.value(indexOf(s.columns, column), row)) }
	return wrangle.Stray{Source: text(schema.SourceColumn), Context: text("context"), Raw: text("raw")}
}

// recognizeEvents offers the recognizers the events that a walk visits.
func (f *forgetting) recognizeEvents(ctx context.Context, walk func(visit func(decode.Event)) error) (err error) {
	if len(f.recognizers) == 0 {
		return nil
	}
	failure := walk(func(e decode.Event) {
		if r := f.recognizers[strings.ToLower(e.Table)]; r != nil && e.Reason == "" && err == nil {
			err = r.offer(ctx, strayOf(e))
		}
	})
	for _, r := range f.recognizers {
		err = errors.Join(err, r.flush(ctx))
	}
	return errors.Join(failure, err)
}
