package lake

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tarn/internal/engine"
	"tarn/internal/schema"
)

// The columns that RelationOptions.Positions adds. No column of a table has a colon in its name.
const (
	FileColumn     = "tarn:file"     // BIGINT, the index of the row's file in files
	PositionColumn = "tarn:position" // BIGINT, the row's position in that file
)

// RelationOptions vary what Relation selects.
type RelationOptions struct {
	// Positions adds FileColumn and PositionColumn after the table's columns. Quote them with engine.Ident.
	Positions bool
	// Columns are the table's columns to select, in order. Nil means all, which on a wide table takes longer to plan.
	Columns []schema.Column
	// Joined tells the engine how many rows there are, so that a join holds its smaller side in memory.
	Joined bool
	// Within and FirstRows allow rows to be left out, so that less is fetched from S3: those that do not meet the filter,
	// or those after so many of each file. The caller still filters or limits.
	Within    Filter
	FirstRows int64
}

// Relation is a SELECT of the live rows of these files, with the table's columns. Put it in parentheses to use it.
// A file that lacks a column's field id gives nulls.
func (t *Table) Relation(files []*File, opts RelationOptions) string {
	if opts.Columns == nil {
		opts.Columns = t.Def.Columns
	}
	// Skipping deleted rows takes a join, which the other files should not pay for.
	var whole, amended scan
	for i, f := range files {
		if len(f.Deletes) == 0 {
			whole.add(f, i)
		} else {
			amended.add(f, i)
		}
	}
	var selects []string
	if !opts.Positions && opts.FirstRows == 0 {
		var copied string
		if copied, whole.files = t.lake.hot.read(t, whole.files, opts.Columns); copied != "" {
			selects = append(selects, copied)
		}
	}
	if len(whole.files) > 0 {
		selects = append(selects, t.selectRows(whole, opts))
	}
	if len(amended.files) > 0 {
		selects = append(selects, t.selectRows(amended, opts)+t.joinDeletes("ANTI", amended.files))
	}
	if len(selects) == 0 {
		return selectNothing(opts)
	}
	// DuckDB takes files that are mapped by field id for one row. It cannot tell that this adds none.
	if rows := LiveRows(whole.files) + LiveRows(amended.files); opts.Joined && rows > 0 {
		// Its values are no constants, since the optimizer fails on some conditions over those.
		selects = append(selects, fmt.Sprintf("%s FROM (FROM range(%d) LIMIT (SELECT 0))", selectEach("range::VARCHAR", opts), rows))
	}
	return strings.Join(selects, " UNION ALL ")
}

// Deleted is like Relation, but selects the rows that the files' Deletes name. Each file has some.
func (t *Table) Deleted(files []*File, columns []schema.Column) string {
	if len(files) == 0 {
		return selectNothing(RelationOptions{Columns: columns})
	}
	return t.selectRows(scan{files: files}, RelationOptions{Columns: columns}) + t.joinDeletes("SEMI", files)
}

// scan is files that are read together, each with a number that the reader wants back.
type scan struct {
	files   []*File
	numbers []string
}

func (s *scan) add(f *File, number int) {
	s.files, s.numbers = append(s.files, f), append(s.numbers, strconv.Itoa(number))
}

// number is the expression for the number of a row's file.
func (s *scan) number(alias string) string {
	return fmt.Sprintf("([%s]::BIGINT[])[%s.file_index::BIGINT + 1]", strings.Join(s.numbers, ","), alias)
}

func (t *Table) selectRows(s scan, opts RelationOptions) string {
	list := namedFields(opts.Columns)
	if opts.Positions {
		list = append(list, s.number("data")+" AS "+engine.Ident(FileColumn), "data.file_row_number AS "+engine.Ident(PositionColumn))
	}
	read := fetchRequest{Columns: opts.Columns}
	if !opts.Positions && len(s.files[0].Deletes) == 0 { // leaving rows out would renumber the others
		read.Within, read.FirstRows = opts.Within, opts.FirstRows
	}
	return "SELECT " + strings.Join(list, ", ") + " FROM " + t.readParquet(s.files, read) + " data"
}

// joinDeletes goes by which file a delete belongs to, not by its file_path, which names the root of its day.
func (t *Table) joinDeletes(how string, files []*File) string {
	var deletes scan
	for i, f := range files {
		for _, d := range f.Deletes {
			deletes.add(d, i)
		}
	}
	position := schema.Column{ID: deletedPositionID, Type: schema.Long}
	return fmt.Sprintf(" %s JOIN (SELECT %s AS target, %s AS pos FROM %s deletes) gone ON data.file_index::BIGINT = gone.target AND data.file_row_number = gone.pos",
		how, deletes.number("deletes"), fieldName(position), t.readParquet(deletes.files, fetchRequest{Columns: []schema.Column{position}}))
}

func selectNothing(opts RelationOptions) string { return selectEach("NULL", opts) + " WHERE false" }

// selectEach gives every column the same value, cast to its type.
func selectEach(value string, opts RelationOptions) string {
	columns := opts.Columns
	if opts.Positions {
		columns = append(slices.Clip(columns), schema.Column{Name: FileColumn, Type: schema.Long}, schema.Column{Name: PositionColumn, Type: schema.Long})
	}
	var list []string
	for _, c := range columns {
		list = append(list, value+"::"+c.Type.SQL()+" AS "+engine.Ident(c.Name))
	}
	return "SELECT " + strings.Join(list, ", ")
}

// fieldName is a column's name inside a scan. Its own could hide one of the reader's, such as file_index.
func fieldName(c schema.Column) string { return "field_" + strconv.Itoa(c.ID) }

func namedFields(columns []schema.Column) (list []string) {
	for _, c := range columns {
		list = append(list, fieldName(c)+" AS "+engine.Ident(c.Name))
	}
	return list
}

// DuckDB takes every path for a pattern.
var globEscapes = strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]")

func (t *Table) readParquet(files []*File, read fetchRequest) string {
	var fields []string
	for _, c := range read.Columns {
		fields = append(fields, fmt.Sprintf("%d={name: %s, type: %s, default_value: NULL}", c.ID, fieldName(c), c.Type.SQL()))
	}
	// DuckDB casts this text much faster than it parses the same map as an expression.
	mapping := "'{" + strings.Join(fields, ", ") + "}'::MAP(INTEGER, STRUCT(name VARCHAR, type VARCHAR, default_value VARCHAR))"
	return fmt.Sprintf("read_parquet([%s], hive_partitioning := false, schema := %s)", t.paths(files, read), mapping)
}

// ByName may stand in FROM for files that have no deletes and exactly the table's columns. It saves the millisecond
// that DuckDB takes to map field ids, which counts only where the files are as small as a rollup's.
func (t *Table) ByName(files []*File) string {
	copied, rest := t.lake.hot.read(t, files, t.Def.Columns)
	if len(rest) == 0 {
		return "(" + copied + ")"
	}
	read := fmt.Sprintf("read_parquet([%s], hive_partitioning := false)", t.paths(rest, fetchRequest{Columns: t.Def.Columns, Whole: true}))
	if copied == "" {
		return read
	}
	return "(" + copied + " UNION ALL BY NAME FROM " + read + ")"
}

func (t *Table) paths(files []*File, read fetchRequest) string {
	if t.lake.remote != nil {
		return t.lake.remote.placeholder(files, read)
	}
	var paths []string
	for _, f := range files {
		paths = append(paths, t.lake.pathFor(f, read.Columns))
	}
	return strings.Join(paths, ", ")
}
