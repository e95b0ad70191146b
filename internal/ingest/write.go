package ingest

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"tarn/internal/columnar"
	"tarn/internal/derive"
	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/wrangle"
)

// sharedBytes is how much of a partition one worker splits and sorts together, under a layout of the user's choice.
const sharedBytes = 2 << 30

// written is the files of some pieces, and their sketches, before they are committed.
type written struct {
	def      *schema.Table
	files    []*lake.File
	misfits  map[string]int64 // by column, as wrangle.Converter counts them
	sketches *derive.SketchBuilder
}

// write is the second pass: each piece becomes a file, or its share of the files of the user's layout.
// sketched is the layout's definition, or one without roles for no sketches.
func write(ctx context.Context, l *lake.Lake, table string, layout *wrangle.Layout, sketched *schema.Table, pieces []wrangle.Piece, workers int, done *atomic.Int64) (*written, error) {
	sketches, err := derive.NewSketchBuilder(l, table, sketched)
	if err != nil {
		return nil, err
	}
	layout.ForgetFailures()
	w := &written{def: layout.Def, misfits: map[string]int64{}, sketches: sketches}
	var mu sync.Mutex
	keep := func(files ...*lake.File) {
		mu.Lock()
		defer mu.Unlock()
		w.files = append(w.files, files...)
	}
	var taken atomic.Int64
	var closers errgroup.Group
	closers.SetLimit(lake.SyncingFiles)
	shares := share(layout.Def, pieces)
	converters, ctx := errgroup.WithContext(ctx)
	for range min(workers, len(shares)) {
		converters.Go(func() error {
			converter := layout.Converter()
			for i := taken.Add(1) - 1; i < int64(len(shares)); i = taken.Add(1) - 1 {
				if !layout.Def.PlainLayout() {
					files, err := w.writeShare(ctx, l, table, converter, shares[i], done)
					if keep(files...); err != nil {
						return err
					}
					continue
				}
				out, err := w.writePiece(ctx, l, table, converter, pieces[i])
				if err != nil {
					return err
				}
				if done.Add(pieces[i].Bytes); out == nil {
					continue
				}
				closers.Go(func() error {
					file, err := out.Close()
					if err == nil {
						keep(file)
					}
					return err
				})
			}
			mu.Lock()
			defer mu.Unlock()
			for i, count := range converter.Misfits {
				w.misfits[layout.Def.Columns[i].Name] += count
			}
			return nil
		})
	}
	if err = errors.Join(converters.Wait(), closers.Wait()); err != nil {
		w.discard(l)
		return nil, err
	}
	return w, nil
}

// share groups the pieces, which are of days, that one worker writes together. Under the plain layout each is a file as it is.
func share(def *schema.Table, pieces []wrangle.Piece) (shares [][]wrangle.Piece) {
	partition := func(p wrangle.Piece) int32 { return def.Partition.Of(schema.Daily.Start(p.Partition).UnixMicro()) }
	var bytes int64
	for i, piece := range pieces {
		if bytes += piece.Bytes; i == 0 || def.PlainLayout() || bytes > sharedBytes || partition(piece) != partition(pieces[i-1]) {
			shares, bytes = append(shares, nil), piece.Bytes
		}
		shares[len(shares)-1] = append(shares[len(shares)-1], piece)
	}
	return shares
}

func (w *written) writeShare(ctx context.Context, l *lake.Lake, table string, converter *wrangle.Converter, pieces []wrangle.Piece, done *atomic.Int64) ([]*lake.File, error) {
	out := l.NewWriter(ctx, table, w.def, lake.Origin{})
	for _, piece := range pieces {
		err := converter.Convert(piece, func(batch *columnar.Batch) error { return errors.Join(out.Write(batch), w.sketches.Add(batch)) })
		if err != nil {
			out.Abort()
			return nil, err
		}
		done.Add(piece.Bytes)
	}
	return out.Close()
}

// writePiece returns the piece's file, still open, or nil if all its rows are omitted.
func (w *written) writePiece(ctx context.Context, l *lake.Lake, table string, converter *wrangle.Converter, piece wrangle.Piece) (out *lake.FileWriter, err error) {
	err = converter.Convert(piece, func(batch *columnar.Batch) (err error) {
		if out == nil {
			if out, err = l.NewFile(table, w.def, piece.Partition, lake.Origin{}); err != nil {
				return err
			}
		}
		return errors.Join(ctx.Err(), out.Write(batch), w.sketches.Add(batch))
	})
	if err != nil && out != nil {
		out.Abort()
	}
	return out, err
}

// discard is for files that no commit has taken.
func (w *written) discard(l *lake.Lake) {
	if w != nil {
		l.Discard(w.files...)
		w.sketches.Close()
	}
}

// fits reports whether the files are right for a table with this definition too.
func (w *written) fits(def *schema.Table) bool {
	for _, c := range w.def.Columns {
		if i := def.Index(c.Name); i < 0 || def.Columns[i].ID != c.ID || def.Columns[i].Type != c.Type {
			return false
		}
	}
	return w.def.Roles == def.Roles && w.def.Timezone == def.Timezone && slices.Equal(w.def.Indexed, def.Indexed)
}

// definition is def as the table has it once it holds the files: with their misfits, and with _extra only if it is in use.
func (w *written) definition(def, old *schema.Table) *schema.Table {
	def = def.Clone()
	for i := range def.Columns {
		if c := &def.Columns[i]; c.Name != schema.ExtraColumn {
			c.Misfits += w.misfits[c.Name]
		}
	}
	if w.misfits[schema.ExtraColumn] == 0 && (old == nil || old.Index(schema.ExtraColumn) < 0) {
		def.Columns = slices.DeleteFunc(def.Columns, func(c schema.Column) bool { return c.Name == schema.ExtraColumn })
	}
	return def
}
