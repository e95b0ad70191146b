package lake

import (
	"context"
	"database/sql"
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

// ReadBatches passes rows to emit as batches, in the given batch, whose vectors are the rows' columns. It takes a
// timestamp also as microseconds.
func ReadBatches(rows *sql.Rows, batch *columnar.Batch, emit func(*columnar.Batch) error) error {
	size := 0
	cells := make([]any, len(batch.Vectors))
	for i := range cells {
		cells[i] = &cell{batch: batch, vector: &batch.Vectors[i], size: &size}
	}
	for rows.Next() {
		batch.Grow(1)
		if err := rows.Scan(cells...); err != nil {
			return err
		}
		if size += 8 * len(cells); batch.Rows == batchRows || size >= batchBytes {
			if err := emit(batch); err != nil {
				return err
			}
			batch.Reset()
			size = 0
		}
	}
	if err := rows.Err(); err != nil {
		return err
	}
	return emit(batch)
}

// cell scans a value into the last row of a vector.
type cell struct {
	batch  *columnar.Batch
	vector *columnar.Vector
	size   *int
	text   []byte
}

// Scan implements sql.Scanner.
func (c *cell) Scan(value any) error {
	row := c.batch.Rows - 1
	switch value := value.(type) {
	case nil:
	case string:
		c.text = append(c.text[:0], value...)
		c.vector.SetText(row, c.text)
		*c.size += len(value)
	case []byte:
		c.vector.SetText(row, value)
		*c.size += len(value)
	case int64:
		c.vector.SetNumber(row, value)
	case float64:
		c.vector.SetNumber(row, int64(math.Float64bits(value)))
	case bool:
		var number int64
		if value {
			number = 1
		}
		c.vector.SetNumber(row, number)
	case time.Time:
		number := value.UnixMicro()
		if c.vector.Type == schema.Date {
			number /= schema.MicrosPerDay
		}
		c.vector.SetNumber(row, number)
	default:
		return fmt.Errorf("a %s column cannot hold a %T", c.vector.Type, value)
	}
	return nil
}

// scanType is the SQL type in which ReadBatches takes a column.
func scanType(t schema.Type) string {
	if t == schema.JSON {
		t = schema.Text // else the driver parses it
	}
	return t.SQL()
}

// SelectSorted is a query for ReadBatches: the live rows of some files, with the columns, types and order of def.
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
	err = eng.Query(ctx, engine.Statement{SQL: query}, func(rows *sql.Rows) error {
		return ReadBatches(rows, columnar.NewBatch(def.Columns), w.Write)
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
		engine.Ident(PositionColumn), t.Relation([]*File{file}, RelationOptions{Positions: true}), where)
	err := eng.Query(ctx, engine.Statement{SQL: query}, func(rows *sql.Rows) error {
		return ReadBatches(rows, columnar.NewBatch([]schema.Column{{Type: schema.Long}}), func(b *columnar.Batch) error {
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
