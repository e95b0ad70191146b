package state

import (
	"context"
	"database/sql"
)

// Audience is a saved audience. Its definition is the text as it was given, so that errors can point into it.
type Audience struct {
	Name       string `json:"name"`
	Table      string `json:"table"`
	Definition string `json:"definition"`
}

// SaveAudience reports whether it stored the audience. Unless replace is set, it does not if the name is taken.
func (db *DB) SaveAudience(ctx context.Context, a Audience, replace bool) (bool, error) {
	return changedAny(db.ExecContext(ctx, `INSERT INTO tarn_audiences VALUES (?, ?, ?)
		ON CONFLICT (name) DO UPDATE SET table_name = excluded.table_name, definition = excluded.definition WHERE ?`,
		a.Name, a.Table, a.Definition, replace))
}

// Audiences lists the saved audiences by name.
func (db *DB) Audiences(ctx context.Context) ([]Audience, error) {
	return scanAll(ctx, db, func(rows *sql.Rows) (a Audience, err error) {
		err = rows.Scan(&a.Name, &a.Table, &a.Definition)
		return a, err
	}, `SELECT name, table_name, definition FROM tarn_audiences ORDER BY name`)
}

// DeleteAudience forgets a saved audience, if there is one of that name.
func (db *DB) DeleteAudience(ctx context.Context, name string) error {
	_, err := db.ExecContext(ctx, `DELETE FROM tarn_audiences WHERE name = ?`, name)
	return err
}
