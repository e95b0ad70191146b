package querylog

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"tarn/internal/state"
)

const (
	// MaxShapes bounds the log. A shape counts once for each table that it reads. Those run longest ago go first.
	MaxShapes = 2000
	// MaxSQLBytes bounds the SQL of a shape.
	MaxSQLBytes = 16 << 10
	// Retention is how long a shape stays after its last run.
	Retention = 30 * 24 * time.Hour

	rowsPerStatement = 200
)

// Run is one answered query.
type Run struct {
	Form
	Reads   []TableRead
	Rollups []string
	Cached  bool
	Elapsed time.Duration
	At      time.Time
}

// row is a shape's totals for one table.
type row struct {
	id, table, form, use                               string
	runs, rollupRuns, cachedRuns, micros               int64
	bytes, filesRead, filesTotal, seconds, first, last int64
}

func (r *row) fields() []any {
	return []any{
		&r.id, &r.table, &r.form, &r.use, &r.runs, &r.rollupRuns, &r.cachedRuns, &r.micros,
		&r.bytes, &r.filesRead, &r.filesTotal, &r.seconds, &r.first, &r.last,
	}
}

func (r *row) add(run Run, read TableRead) {
	r.runs++
	if run.Cached {
		r.cachedRuns++
	} else if len(run.Rollups) > 0 {
		r.rollupRuns++
	}
	r.micros += run.Elapsed.Microseconds()
	r.bytes, r.filesRead, r.filesTotal = r.bytes+read.Bytes, r.filesRead+read.FilesRead, r.filesTotal+read.FilesTotal
	r.seconds += int64(read.Range.Round(time.Second).Seconds())
	r.first, r.last = cmp.Or(r.first, run.At.UnixMilli()), run.At.UnixMilli()
}

func encode(value any) string {
	text, _ := json.Marshal(value) // texts and numbers always encode
	return string(text)
}

// Add counts runs, given in order. A crash of the machine may lose the last of them.
func Add(ctx context.Context, db *state.DB, runs []Run) error {
	var rows []*row
	byKey := map[[2]string]*row{}
	for _, run := range runs {
		form := encode(run.Form)
		identity := []byte(form)
		for i := 0; run.SQL == "" && i < len(run.Reads); i++ {
			identity = fmt.Append(identity, run.Reads[i].Table, run.Reads[i].Columns, run.Reads[i].Filters)
		}
		id := fmt.Sprintf("%016x", xxh3.Hash(identity))
		for _, read := range run.Reads {
			key := [2]string{id, read.Table}
			if byKey[key] == nil {
				byKey[key] = &row{id: id, table: read.Table, form: form, use: encode(read.Use)}
				rows = append(rows, byKey[key])
			}
			byKey[key].add(run, read)
		}
	}
	if len(rows) == 0 {
		return nil
	}
	// One order for all processes, so that PostgreSQL's row locks cannot form a circle.
	slices.SortFunc(rows, func(a, b *row) int { return cmp.Or(cmp.Compare(a.id, b.id), cmp.Compare(a.table, b.table)) })
	for some := range slices.Chunk(rows, rowsPerStatement) {
		if err := addRows(ctx, db, some); err != nil {
			return err
		}
	}
	return errors.Join(addHits(ctx, db, runs), trim(ctx, db, runs[len(runs)-1].At))
}

func addRows(ctx context.Context, db *state.DB, rows []*row) error {
	var values []any
	var tuples, sums []string
	for _, r := range rows {
		values, tuples = append(values, r.fields()...), append(tuples, "(?"+strings.Repeat(", ?", len(r.fields())-1)+")")
	}
	for column := range strings.FieldsSeq("runs rollup_runs cached_runs elapsed_us bytes files_read files_total range_seconds") {
		sums = append(sums, fmt.Sprintf("%[1]s = tarn_queries.%[1]s + excluded.%[1]s", column))
	}
	return db.ExecUnsynced(ctx, `INSERT INTO tarn_queries VALUES `+strings.Join(tuples, ", ")+` ON CONFLICT (id, table_name)
		DO UPDATE SET table_use = excluded.table_use, last_at = excluded.last_at, `+strings.Join(sums, ", "), values...)
}

func trim(ctx context.Context, db *state.DB, now time.Time) error {
	var rows, oldest int64
	cutoff := now.Add(-Retention).UnixMilli()
	err := db.QueryRowContext(ctx, `SELECT count(*), coalesce(min(last_at), ?) FROM tarn_queries`, cutoff).Scan(&rows, &oldest)
	if err != nil || rows <= MaxShapes && oldest >= cutoff {
		return err
	}
	return db.ExecUnsynced(ctx, `DELETE FROM tarn_queries WHERE last_at < ? OR (id, table_name) IN
		(SELECT id, table_name FROM tarn_queries ORDER BY last_at LIMIT ?)`, cutoff, max(0, rows-MaxShapes))
}

// Read lists the shapes that read a table, or with no name all, from the most time in total to the least.
func Read(ctx context.Context, db *state.DB, table string) (shapes []Shape, err error) {
	if db == nil {
		return nil, nil
	}
	rows, err := db.QueryContext(ctx, `SELECT * FROM tarn_queries
		WHERE id IN (SELECT id FROM tarn_queries WHERE table_name = ? OR ? = '') ORDER BY id, table_name`, table, table)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	for rows.Next() {
		var r row
		if err := rows.Scan(r.fields()...); err != nil {
			return nil, err
		}
		if len(shapes) == 0 || shapes[len(shapes)-1].ID != r.id {
			shapes = append(shapes, Shape{
				ID: r.id, Runs: r.runs, RollupRuns: r.rollupRuns, CachedRuns: r.cachedRuns,
				Elapsed: time.Duration(r.micros) * time.Microsecond, First: time.UnixMilli(r.first).UTC(), Last: time.UnixMilli(r.last).UTC(),
			})
		}
		shape := &shapes[len(shapes)-1]
		read := TableRead{
			Table: r.table, Range: time.Duration(r.seconds/r.runs) * time.Second, Bytes: r.bytes, FilesRead: r.filesRead, FilesTotal: r.filesTotal,
		}
		if err := errors.Join(json.Unmarshal([]byte(r.form), &shape.Form), json.Unmarshal([]byte(r.use), &read.Use)); err != nil {
			return nil, fmt.Errorf("the query log is damaged: %w", err)
		}
		shape.Reads = append(shape.Reads, read)
	}
	slices.SortStableFunc(shapes, func(a, b Shape) int { return cmp.Compare(b.Elapsed, a.Elapsed) })
	return shapes, rows.Err()
}
