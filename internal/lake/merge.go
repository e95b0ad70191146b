package lake

import (
	"context"
	"fmt"
	"math"
	"slices"

	"tarn/internal/columnar"
	"tarn/internal/schema"
)

// Merge writes the live rows of some files of one partition anew, with the columns and layout of def. Of the columns with
// values, def may only have widened longs to doubles. The new files take over the origin.
func (t *Table) Merge(ctx context.Context, def *schema.Table, files []*File) ([]*File, error) {
	stored, widened := slices.Clone(def.Columns), []int{}
	for i, c := range def.Columns {
		if old := t.Def.Index(c.Name); old >= 0 && t.Def.Columns[old].Type == schema.Long && c.Type == schema.Double {
			stored[i], widened = t.Def.Columns[old], append(widened, i)
		}
	}
	w := t.lake.NewWriter(ctx, t.Name, def, OriginOf(files...))
	err := t.ReadFiles(files, stored, func(batch *columnar.Batch) error {
		for _, i := range widened {
			for j, number := range batch.Vectors[i].Numbers {
				batch.Vectors[i].Numbers[j] = int64(math.Float64bits(float64(number)))
			}
		}
		return w.Write(batch)
	})
	if err != nil {
		w.Abort()
		return nil, err
	}
	return w.Close()
}

// ReadFiles passes the live rows of files to emit, a row group at a time, without the SQL engine. The batch is reused.
func (t *Table) ReadFiles(files []*File, columns []schema.Column, emit func(*columnar.Batch) error) error {
	var reader columnar.GroupReader
	var gatherer columnar.Gatherer
	batch, live := columnar.NewBatch(columns), columnar.NewBatch(columns)
	for _, f := range files {
		deleted, err := t.lake.deletedPositions(&reader, f.Deletes)
		if err != nil {
			return err
		}
		err = t.lake.readGroups(&reader, f, columns, batch, func(b *columnar.Batch, first int64) error {
			passed, _ := slices.BinarySearch(deleted, first)
			if deleted = deleted[passed:]; len(deleted) == 0 || deleted[0] >= first+int64(b.Rows) {
				return emit(b)
			}
			rows := make([]int32, 0, b.Rows)
			for row := range int32(b.Rows) {
				if len(deleted) > 0 && deleted[0] == first+int64(row) {
					deleted = deleted[1:]
				} else {
					rows = append(rows, row)
				}
			}
			live.Reset()
			gatherer.Use(b)
			gatherer.Gather(live, rows)
			return emit(live)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// readGroups gives emit each row group, and the position of its first row.
func (l *Lake) readGroups(reader *columnar.GroupReader, f *File, columns []schema.Column, batch *columnar.Batch, emit func(*columnar.Batch, int64) error) error {
	file, err := l.OpenFile(f, columns)
	if err != nil {
		return err
	}
	defer file.Close()
	groups, err := columnar.ReadGroups(file, file.Size())
	if err != nil {
		return Damaged(f.Name, err)
	}
	var rows int64
	for i := range groups {
		first := rows
		if rows += int64(groups[i].Rows); slices.Contains(f.spoilt, i) {
			continue
		}
		batch.Reset()
		if err := reader.Read(file, &groups[i], columns, batch); err != nil {
			return Damaged(f.Name, err)
		}
		if err := emit(batch, first); err != nil {
			return err
		}
	}
	if rows != f.Rows {
		return Damaged(f.Name, fmt.Errorf("it holds %d of %d rows", rows, f.Rows))
	}
	return nil
}
