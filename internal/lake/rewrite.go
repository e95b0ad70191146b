package lake

import (
	"context"
	"database/sql/driver"
	"fmt"
	"math"
	"strings"
	"time"

	"tarn/internal/columnar"
	"tarn/internal/engine"
	"tarn/internal/schema"
)

// A batch that is read back ends at whichever of these comes first.
const (
	batchRows  = 122880
	batchBytes = 32 << 20
)

// SelectBatches passes a query's rows to emit as they are made, in the given batch, whose vectors are the query's columns.
// It takes a timestamp also as microseconds. The query may fail after emit has taken some rows.
func SelectBatches(ctx context.Context, s *engine.Session, query string, batch *columnar.Batch, emit func(*columnar.Batch) error) error {
	f := filler{batch: batch, emit: emit}
	if err := s.Each(ctx, query, f.add); err != nil {
		return err
	}
	return emit(batch)
}

// filler gathers rows in a batch, and emits it whenever it is full.
type filler struct {
	batch *columnar.Batch
	emit  func(*columnar.Batch) error
	size  int
	text  []byte
}

func (f *filler) add(values []driver.Value) error {
	if len(values) != len(f.batch.Vectors) {
		return fmt.Errorf("the query gives %d columns for %d", len(values), len(f.batch.Vectors))
	}
	row := f.batch.Grow(1)
	for i, value := range values {
		if err := f.set(&f.batch.Vectors[i], row, value); err != nil {
			return err
		}
	}
	if f.size += 8 * len(values); f.batch.Rows < batchRows && f.size < batchBytes {
		return nil
	}
	defer f.batch.Reset()
	f.size = 0
	return f.emit(f.batch)
}

func (f *filler) set(v *columnar.Vector, row int, value driver.Value) error {
	switch value := value.(type) {
	case nil:
	case string:
		f.text = append(f.text[:0], value...)
		v.SetText(row, f.text)
		f.size += len(value)
	case []byte:
		v.SetText(row, value)
		f.size += len(value)
	case int64:
		v.SetNumber(row, value)
	case float64:
		v.SetNumber(row, int64(math.Float64bits(value)))
	case bool:
		var number int64
		if value {
			number = 1
		}
		v.SetNumber(row, number)
	case time.Time:
		number := value.UnixMicro()
		if v.Type == schema.Date {
			number /= schema.MicrosPerDay
		}
		v.SetNumber(row, number)
	default:
		return fmt.Errorf("a %s column cannot hold a %T", v.Type, value)
	}
	return nil
}

// scanType is the SQL type in which SelectBatches takes a column.
func scanType(t schema.Type) string {
	if t == schema.JSON {
		t = schema.Text // else the driver parses it
	}
	return t.SQL()
}

// SelectSorted is a query for SelectBatches: the live rows of some files, with the columns, types and order of def.
// If where is given, it keeps only the rows that meet that SQL condition.
func (t *Table) SelectSorted(def *schema.Table, files []*File, where string) string {
	var list, order []string
	for _, c := range def.Columns {
		value := "NULL"
		if t.Def.Index(c.Name) >= 0 {
			value = engine.Ident(c.Name)
		}
		list = append(list, value+"::"+scanType(c.Type))
	}
	for _, name := range def.Sort {
		order = append(order, fmt.Sprintf("%d NULLS FIRST", def.Index(name)+1))
	}
	query := "SELECT " + strings.Join(list, ", ") + " FROM (" + t.Relation(files, RelationOptions{}) + ")"
	if where != "" {
		query += " WHERE " + where
	}
	if len(order) > 0 {
		query += " ORDER BY " + strings.Join(order, ", ")
	}
	return query
}

// Rewrite writes what SelectSorted selects from some files of one partition as one file.
func (t *Table) Rewrite(ctx context.Context, eng *engine.Engine, def *schema.Table, files []*File, where string) (*File, error) {
	query, origin := t.SelectSorted(def, files, where), OriginOf(files...)
	if where != "" {
		origin = Origin{}
	}
	w, err := t.lake.newFile(t.Name, def, commonTuple(def, files), origin)
	if err != nil {
		return nil, err
	}
	return w.Fill(ctx, eng, query)
}

// Fill writes a query's rows, in their order, and closes the file. If that fails, the file is removed.
func (w *FileWriter) Fill(ctx context.Context, eng *engine.Engine, query string) (*File, error) {
	err := eng.WithSession(ctx, "", func(s *engine.Session) error {
		return SelectBatches(ctx, s, query, columnar.NewBatch(w.columns), w.Write)
	})
	if err != nil {
		w.Abort()
		return nil, err
	}
	return w.Close()
}

// Delete adds to a change the removal of a file's live rows that meet an SQL condition: of the whole file, if all do.
// It returns how many rows that is.
func (t *Table) Delete(ctx context.Context, eng *engine.Engine, change *Change, file *File, where string) (int64, error) {
	var positions []int64
	query := fmt.Sprintf("SELECT %s FROM (%s) WHERE %s ORDER BY 1",
		engine.Ident(PositionColumn), t.Relation([]*File{file}, RelationOptions{Positions: true, Columns: t.ColumnsIn(where)}), where)
	err := eng.WithSession(ctx, "", func(s *engine.Session) error {
		return SelectBatches(ctx, s, query, columnar.NewBatch([]schema.Column{{Type: schema.Long}}), func(b *columnar.Batch) error {
			positions = append(positions, b.Vectors[0].Numbers...)
			return nil
		})
	})
	switch {
	case err != nil || len(positions) == 0:
		return 0, err
	case int64(len(positions)) == file.LiveRows():
		change.Remove = append(change.Remove, file)
	default:
		deletes, err := t.WriteDeletes(file, positions)
		if err != nil {
			return 0, err
		}
		change.Add = append(change.Add, deletes)
	}
	return int64(len(positions)), nil
}
