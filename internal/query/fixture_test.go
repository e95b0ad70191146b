package query

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/columnar"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/lake/laketest"
	"tarn/internal/schema"
)

type fixture struct {
	t      testing.TB
	lake   *lake.Lake
	engine *engine.Engine
}

func newFixture(t testing.TB) *fixture {
	l, e := laketest.New(t)
	return &fixture{t, l, e}
}

func definition(columns ...schema.Column) *schema.Table {
	for i := range columns {
		columns[i].ID = i + 1
	}
	return &schema.Table{Columns: columns, Roles: schema.Roles{Time: columns[0].Name}, Partition: schema.Daily}
}

// create makes a table with a file for each list of rows. A row starts with its time.
func (f *fixture) create(name string, def *schema.Table, files ...[][]any) {
	change := &lake.Change{Def: def}
	for _, rows := range files {
		w, err := f.lake.NewFile(name, def, def.Partition.Of(rows[0][0].(time.Time).UnixMicro()), lake.Origin{})
		require.NoError(f.t, err)
		batch := columnar.NewBatch(def.Columns)
		for _, values := range rows {
			row := batch.Grow(1)
			for i, value := range values {
				switch v := value.(type) {
				case time.Time:
					batch.Vectors[i].SetNumber(row, v.UnixMicro())
				case int:
					batch.Vectors[i].SetNumber(row, int64(v))
				case float64:
					batch.Vectors[i].SetNumber(row, int64(math.Float64bits(v)))
				case string:
					batch.Vectors[i].SetText(row, []byte(v))
				}
			}
		}
		require.NoError(f.t, w.Write(batch))
		file, err := w.Close()
		require.NoError(f.t, err)
		change.Add = append(change.Add, file)
	}
	_, err := f.lake.Commit(f.t.Context(), name, func(*lake.Table) (*lake.Change, error) { return change, nil })
	require.NoError(f.t, err)
}

// tenDays has the tables events and clicks. Each has a file for 1 to 10 January 2025, with rows at 01:00 and 23:00 UTC.
func tenDays(t testing.TB) *fixture {
	f := newFixture(t)
	var files [][][]any
	for day := 1; day <= 10; day++ {
		at := func(hour int) time.Time { return time.Date(2025, 1, day, hour, 0, 0, 0, time.UTC) }
		page := string(rune('a' + day - 1))
		files = append(files, [][]any{{at(1), day, "early.json", page}, {at(23), day, "late.json", page}})
	}
	for _, name := range []string{"events", "clicks"} {
		f.create(name, definition(
			schema.Column{Name: "timestamp", Type: schema.Timestamp}, schema.Column{Name: "n", Type: schema.Long},
			schema.Column{Name: schema.SourceColumn, Type: schema.Text}, schema.Column{Name: "page", Type: schema.Text},
		), files...)
	}
	return f
}

// result has each row as its cells with spaces between.
type result struct {
	columns string
	rows    []string
	Summary
}

func (r *result) Begin(columns []string) error {
	r.columns = strings.Join(columns, " ")
	return nil
}

func (r *result) Row(cells []engine.Cell) error {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = cell.Text
	}
	r.rows = append(r.rows, strings.Join(texts, " "))
	return nil
}

func (r *result) End(summary Summary) error {
	r.Summary = summary
	return nil
}

func (f *fixture) try(request Request) (r result, err error) {
	err = Run(f.t.Context(), f.lake, f.engine, request, &r)
	return r, err
}

func (f *fixture) run(text string) result {
	f.t.Helper()
	r, err := f.try(Request{SQL: text})
	require.NoError(f.t, err, text)
	return r
}
