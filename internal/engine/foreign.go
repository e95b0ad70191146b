package engine

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/duckdb/duckdb-go/v2"
)

// ClockCell is the cell for a zoneless time, whose digits are those of t in UTC.
func ClockCell(t time.Time, zone *time.Location) Cell { return CellOf(clockIn(t, zone)) }

// JSONCell is the cell for a JSON value, or for the text if it is none.
func JSONCell(text string) Cell { return jsonCell(text) }

// Texts fills a temporary table of text columns, named by TextColumn. It spills, as any table does.
type Texts struct {
	appender *duckdb.Appender
	values   []driver.Value
}

// TextColumn names a column of Texts, from 0.
func TextColumn(i int) string { return fmt.Sprint("c", i) }

// NewTexts makes the table. The session must run nothing else until Close.
func (s *Session) NewTexts(ctx context.Context, table string, columns int) (*Texts, error) {
	list := make([]string, columns)
	for i := range list {
		list[i] = TextColumn(i) + " VARCHAR"
	}
	if err := s.Exec(ctx, fmt.Sprintf("CREATE OR REPLACE TEMP TABLE %s (%s)", Ident(table), strings.Join(list, ", "))); err != nil {
		return nil, err
	}
	t := &Texts{values: make([]driver.Value, columns)}
	return t, s.conn.Raw(func(conn any) (err error) {
		t.appender, err = duckdb.NewAppender(conn.(driver.Conn), "temp", "main", table)
		return err
	})
}

// Row adds a row.
func (t *Texts) Row(cells []Cell) error {
	if len(cells) != len(t.values) {
		return errors.New("a row has another number of values than its table")
	}
	for i, c := range cells {
		if t.values[i] = c.Text; c.Kind == Null {
			t.values[i] = nil
		}
	}
	return t.appender.AppendRow(t.values...)
}

// Close writes the last rows.
func (t *Texts) Close() error { return t.appender.Close() }
