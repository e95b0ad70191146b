package state

import (
	"context"
	"errors"
)

// Audience is a saved audience. Its definition is the text as it was given, so that errors can point into it.
type Audience struct {
	Name       string `json:"name"`
	Table      string `json:"table"`
	Definition string `json:"definition"`
}

// SaveAudience reports whether it stored the audience. Unless replace is set, it does not if the name is taken.
func (db *DB) SaveAudience(ctx context.Context, a Audience, replace bool) (bool, error) {
	result, err := db.ExecContext(ctx, `INSERT INTO tarn_audiences VALUES (?, ?, ?)
		ON CONFLICT (name) DO UPDATE SET table_name = excluded.table_name, definition = excluded.definition WHERE ?`,
		a.Name, a.Table, a.Definition, replace)
	if err != nil {
		return false, err
	}
	stored, err := result.RowsAffected()
	return stored > 0, err
}

// Audiences lists the saved audiences by name.
func (db *DB) Audiences(ctx context.Context) (all []Audience, err error) {
	rows, err := db.QueryContext(ctx, `SELECT name, table_name, definition FROM tarn_audiences ORDER BY name`)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	for rows.Next() {
		var a Audience
		if err := rows.Scan(&a.Name, &a.Table, &a.Definition); err != nil {
			return nil, err
		}
		all = append(all, a)
	}
	return all, rows.Err()
}

// DeleteAudience forgets a saved audience, if there is one of that name.
func (db *DB) DeleteAudience(ctx context.Context, name string) error {
	_, err := db.ExecContext(ctx, `DELETE FROM tarn_audiences WHERE name = ?`, name)
	return err
}
