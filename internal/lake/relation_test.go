package lake

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/engine"
	"tarn/internal/schema"
)

// selected gives an expression for each row of a relation, in order.
func selected(t *testing.T, expression, relation string) (values string) {
	t.Helper()
	e := engine.New(t.TempDir())
	defer e.Close()
	query := fmt.Sprintf("SELECT coalesce(string_agg(v, ' ' ORDER BY v), '') FROM (SELECT %s AS v FROM (%s))", expression, relation)
	require.NoError(t, e.Query(t.Context(), engine.Statement{SQL: query}, func(rows *sql.Rows) error {
		require.True(t, rows.Next())
		return rows.Scan(&values)
	}))
	return values
}

func TestRelationSkipsDeletedRowsInAMovedLake(t *testing.T) {
	original := createLake(t, t.TempDir())
	table := commitChange(t, original, Change{Add: []*File{
		writeNumbers(t, original, 0, Origin{}, 1, 2), writeNumbers(t, original, 1, Origin{}, 3, 4, 5), writeNumbers(t, original, 2, Origin{}, 6, 7),
	}})
	for _, gone := range [][2]int{{1, 0}, {2, 1}, {1, 2}} {
		deletes, err := table.WriteDeletes(table.Files[gone[0]], []int64{int64(gone[1])})
		require.NoError(t, err)
		commitChange(t, original, Change{Add: []*File{deletes}})
	}
	// Read as a pattern, the last name would match the one before.
	root := t.TempDir()
	for _, name := range []string{`back\slash`, "it's-a-b/n=9", "it's*[a]?b/n=9"} {
		dir := filepath.Join(root, name)
		require.NoError(t, os.CopyFS(dir, os.DirFS(original.Path(""))))
		l := createLake(t, dir)
		table, err := l.Table(t.Context(), "t")
		require.NoError(t, err)
		located := fmt.Sprintf("concat_ws(':', n, %s, %s)", engine.Ident(FileColumn), engine.Ident(PositionColumn))
		require.Equal(t, "1:0:0 2:0:1 4:1:1 6:2:0", selected(t, located, table.Relation(table.Files, RelationOptions{Positions: true})))
		require.Equal(t, "6", selected(t, "n", table.Relation(table.Files[2:], RelationOptions{})))
		require.Empty(t, selected(t, located, table.Relation(nil, RelationOptions{Positions: true})))
	}
}

func TestRelationMapsByFieldID(t *testing.T) {
	l := createLake(t, t.TempDir())
	commitChange(t, l, Change{Add: []*File{writeNumbers(t, l, 0, Origin{}, 7)}})
	def := numbersDef()
	def.Columns[1].Name = "file_row_number"
	def.Columns = append(def.Columns,
		schema.Column{ID: 3, Name: "n", Type: schema.JSON}, schema.Column{ID: 4, Name: "file_index"}, schema.Column{ID: 5, Name: "filename"})
	table := commitChange(t, l, Change{Def: def})
	expression := "concat_ws(':', file_row_number, n, typeof(n), file_index, filename, typeof(filename), " + engine.Ident(PositionColumn) + ")"
	require.Equal(t, "7:JSON:VARCHAR:0", selected(t, expression, table.Relation(table.Files, RelationOptions{Positions: true})))
}
