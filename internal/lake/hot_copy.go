package lake

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"tarn/internal/engine"
	"tarn/internal/schema"
)

// hotDatabase holds the copies. A stranger's SQL can name no database.
var hotDatabase = engine.Ident("tarn:hot")

// A hotCopy is some columns of some files, as a table of the engine.
type hotCopy struct {
	name, tableID string
	files         map[string]int // by name, the number that their rows have in FileColumn
	columns       []schema.Column
	bytes         int64
	used          time.Time
}

// An extract is what a copy is made from.
type extract struct {
	files   []*File
	columns []schema.Column
}

// plan is a copy that has yet to be named and filled.
func (x extract) plan(t *Table) *hotCopy {
	c := &hotCopy{tableID: t.UUID, files: map[string]int{}, columns: x.columns}
	for i, f := range x.files {
		c.files[f.Name] = i
	}
	return c
}

func sameField(a schema.Column) func(schema.Column) bool {
	return func(b schema.Column) bool { return a.ID == b.ID && a.Type == b.Type }
}

func (c *hotCopy) hasColumns(columns []schema.Column) bool {
	return !slices.ContainsFunc(columns, func(wanted schema.Column) bool { return !slices.ContainsFunc(c.columns, sameField(wanted)) })
}

func (c *hotCopy) has(f *File) bool {
	_, has := c.files[f.Name]
	return has
}

// covers reports whether c has all the files of another copy that their table still has.
func (c *hotCopy) covers(other *hotCopy, t *Table) bool {
	return other.tableID == c.tableID && !slices.ContainsFunc(t.Files, func(f *File) bool { return other.has(f) && !c.has(f) })
}

// selectRows selects the rows of those files that the copy has.
func (c *hotCopy) selectRows(files []*File, columns []schema.Column) string {
	var numbers []int
	for _, f := range files {
		if c.has(f) {
			numbers = append(numbers, c.files[f.Name])
		}
	}
	rows, file := "SELECT "+strings.Join(namedFields(columns), ", ")+" FROM "+c.name, engine.Ident(FileColumn)
	first, last := slices.Min(numbers), slices.Max(numbers)
	if len(numbers) == len(c.files) {
		return rows
	}
	if rows += fmt.Sprintf(" WHERE %s BETWEEN %d AND %d", file, first, last); len(numbers) == last-first+1 {
		return rows
	}
	list := make([]string, len(numbers))
	for i, number := range numbers {
		list[i] = strconv.Itoa(number)
	}
	return fmt.Sprintf("%s AND %s IN (%s)", rows, file, strings.Join(list, ","))
}

// copy gives nil if the copy would not fit.
func (x extract) copy(ctx context.Context, eng *engine.Engine, t *Table, name string, budget int64) (made *hotCopy, err error) {
	err = eng.WithSession(ctx, "", func(s *engine.Session) error {
		c, from := x.plan(t), t.readParquet(x.files, fetchRequest{Columns: x.columns})
		declared, bytes, err := layOut(ctx, s, from, x.files, x.columns, budget)
		if c.name, c.bytes = hotDatabase+"."+name, bytes; err != nil || bytes > budget {
			return err
		}
		err = s.Exec(ctx, fmt.Sprintf(`ATTACH IF NOT EXISTS ':memory:' AS %s (COMPRESS);
			BEGIN; CREATE TABLE %s (%s, %s INTEGER); INSERT INTO %[2]s SELECT *, file_index FROM %[5]s; COMMIT`,
			hotDatabase, c.name, declared, engine.Ident(FileColumn), from))
		if err == nil {
			made = c
			_ = s.Exec(ctx, "CHECKPOINT "+hotDatabase) // which compresses; without that the copy is only slower
		}
		return err
	})
	return made, err
}

// layOut declares a copy's columns, and tells about what it takes before it is compressed. Text with few values is
// quickest to read by a dictionary, and all else as it is.
func layOut(ctx context.Context, s *engine.Session, from string, files []*File, columns []schema.Column, most int64) (declared string, bytes int64, err error) {
	const blockBytes, valueBytes, fewValues = 256 << 10, 8, 4096
	var rows int64
	for _, f := range files {
		rows += f.Rows
	}
	if bytes = int64(len(columns)+1) * (blockBytes + rows*valueBytes); bytes > most {
		return "", bytes, nil
	}
	// Text may be any number of times as long as in its file, so it is measured.
	measures := make([]string, len(columns))
	for i, c := range columns {
		if measures[i] = "{length: 0, few: false}"; !c.Type.Fixed() {
			measures[i] = fmt.Sprintf("{length: coalesce(sum(strlen(%s::VARCHAR)), 0)::BIGINT, few: approx_count_distinct(%[1]s) <= %d}", fieldName(c), fewValues)
		}
	}
	var list []string
	query := fmt.Sprintf("SELECT unnest(m, recursive := true) FROM (SELECT [%s] AS m, count(*) FROM %s)", strings.Join(measures, ", "), from)
	err = s.Query(ctx, query, func(measured *sql.Rows) error {
		for measured.Next() {
			var length int64
			var few bool
			if err := measured.Scan(&length, &few); err != nil {
				return err
			}
			c := columns[len(list)]
			column := fieldName(c) + " " + c.Type.SQL()
			if !few {
				column += " USING COMPRESSION uncompressed"
			}
			list, bytes = append(list, column), bytes+length
		}
		return nil
	})
	return strings.Join(list, ", "), bytes, err
}
