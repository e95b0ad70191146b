package state

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"
)

// quoting are the columns whose text may quote a table's values.
var quoting = [][2]string{
	{"tarn_audiences", "definition"}, {"tarn_sources", "last_poll"}, {"tarn_runs", "log"}, {"tarn_runs", "error"}, {"tarn_duties", "error"},
	{"tarn_sources", "passed_over"}, {"tarn_servers", "report"}, {"tarn_dashboards", "name"}, {"tarn_dashboard_views", "title"},
}

// Scrub passes each text that may quote a table's values through edit, and counts those that it changes.
func (db *DB) Scrub(ctx context.Context, edit func([]byte) ([]byte, bool)) (changed int64, err error) {
	for _, place := range quoting {
		edits, err := db.edits(ctx, fmt.Sprintf("SELECT %s FROM %s WHERE %[1]s IS NOT NULL", place[1], place[0]), edit)
		if err != nil {
			return 0, err
		}
		for before, after := range edits {
			if _, err := db.ExecContext(ctx, fmt.Sprintf("UPDATE %s SET %s = ? WHERE %[2]s = ?", place[0], place[1]), after, before); err != nil {
				return 0, err
			}
		}
		changed += int64(len(edits))
	}
	// A logged query has no literals, but an alias may be a value. It holds offsets, so it cannot be edited.
	shapes, err := db.edits(ctx, `SELECT shape FROM tarn_queries`, edit)
	for shape := range shapes {
		if _, err := db.ExecContext(ctx, `DELETE FROM tarn_queries WHERE shape = ?`, shape); err != nil {
			return 0, err
		}
	}
	return changed + int64(len(shapes)), err
}

// Defining names the jobs, sources and attributions whose definitions pass a test, as "job daily".
func (db *DB) Defining(ctx context.Context, test func([]byte) bool) (names []string, err error) {
	definitions, err := ScanMap[[]byte](ctx, db, `SELECT 'job ' || name, record FROM tarn_jobs UNION ALL SELECT 'source ' || name, definition FROM tarn_sources
		UNION ALL SELECT 'attribution ' || name, definition FROM tarn_attributions`)
	for name, definition := range definitions {
		if test(definition) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, err
}

func (db *DB) edits(ctx context.Context, query string, edit func([]byte) ([]byte, bool)) (map[string]string, error) {
	edits := map[string]string{}
	return edits, eachRow(ctx, db, func(rows *sql.Rows) error {
		var before []byte
		err := rows.Scan(&before)
		if after, changed := edit(before); changed {
			edits[string(before)] = string(after)
		}
		return err
	}, query)
}

// Wipe leaves nothing that was deleted in SQLite's free pages or its log. PostgreSQL's files are its owner's.
func (db *DB) Wipe(ctx context.Context) error {
	if db.Kind != SQLite {
		return nil
	}
	if _, err := db.ExecContext(ctx, `VACUUM`); err != nil {
		return err
	}
	for {
		var busy, frames, moved int
		if err := db.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, &frames, &moved); err != nil || busy == 0 {
			return err
		}
		time.Sleep(20 * time.Millisecond)
	}
}
