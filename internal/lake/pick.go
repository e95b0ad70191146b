package lake

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"tarn/internal/columnar"
	"tarn/internal/schema"
)

// pickedFieldID and the next are the field ids of FileColumn and PositionColumn among picked rows.
const pickedFieldID = 1<<30 + 1

// Pick copies the rows at some ascending positions of each file, and gives a SELECT of them: these columns, FileColumn
// and PositionColumn. Call discard after its last use. Rows that are scattered thinly cost a fraction of a scan.
func (t *Table) Pick(ctx context.Context, files []*File, positions [][]int64, columns []schema.Column) (relation string, discard func(), err error) {
	def := &schema.Table{Columns: append(slices.Clip(columns),
		schema.Column{ID: pickedFieldID, Name: FileColumn, Type: schema.Long}, schema.Column{ID: pickedFieldID + 1, Name: PositionColumn, Type: schema.Long})}
	copies := make([]*File, min(runtime.GOMAXPROCS(0), len(files)))
	var taken atomic.Int64
	workers, ctx := errgroup.WithContext(ctx)
	for worker := range copies {
		workers.Go(func() (err error) {
			p := picking{columns: columns, batch: columnar.NewBatch(def.Columns)}
			if p.out, err = t.lake.NewFile(t.Name, def, 0, Origin{}); err != nil {
				return err
			}
			for i := taken.Add(1) - 1; i < int64(len(files)) && err == nil; i = taken.Add(1) - 1 {
				if err = p.file(ctx, t.lake, files[i], i, positions[i]); err != nil {
					err = fmt.Errorf("read %s: %w", files[i].Name, err)
				}
			}
			if err = errors.Join(err, p.out.Write(p.batch)); err != nil {
				p.out.Abort()
				return err
			}
			copies[worker], err = p.out.Close()
			return err
		})
	}
	err = workers.Wait()
	copies = slices.DeleteFunc(copies, func(f *File) bool { return f == nil })
	discard = func() { t.lake.Discard(copies...) }
	if err != nil {
		discard()
		return "", nil, err
	}
	return t.lake.Draft(t.Name, def, copies).Relation(copies, RelationOptions{}), discard, nil
}

// picking is one worker of Pick.
type picking struct {
	columnar.Picker
	columns []schema.Column
	batch   *columnar.Batch
	out     *FileWriter
}

func (p *picking) file(ctx context.Context, l *Lake, f *File, number int64, positions []int64) error {
	if len(positions) == 0 {
		return nil
	}
	in, err := l.openRows(ctx, f, p.columns, positions)
	if err != nil {
		return err
	}
	defer in.Close()
	groups, err := columnar.ReadGroups(in, in.Size())
	if err != nil {
		return err
	}
	var start int64
	for _, group := range groups {
		count, _ := slices.BinarySearch(positions, start+int64(group.Rows))
		first, rows := p.batch.Grow(count), make([]int, count)
		for i, position := range positions[:count] {
			rows[i] = int(position - start)
			p.batch.Vectors[len(p.columns)].SetNumber(first+i, number)
			p.batch.Vectors[len(p.columns)+1].SetNumber(first+i, position)
		}
		size := 8 * len(p.columns) * p.batch.Rows
		for i, c := range p.columns {
			v := &p.batch.Vectors[i]
			if at := slices.IndexFunc(group.Chunks, func(chunk columnar.Chunk) bool { return chunk.FieldID == c.ID }); at >= 0 && count > 0 {
				if err := p.Pick(in, &group.Chunks[at], rows, v, first); err != nil {
					return err
				}
			}
			size += v.Texts.Bytes()
		}
		if size >= batchBytes {
			err = p.out.Write(p.batch)
			p.batch.Reset()
		}
		if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		positions, start = positions[count:], start+int64(group.Rows)
	}
	if len(positions) > 0 {
		return fmt.Errorf("it has no row %d", positions[0])
	}
	return nil
}
