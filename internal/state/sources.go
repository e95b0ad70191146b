package state

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"

	"tarn/internal/schema"
)

// Source is a stored source.
type Source struct {
	schema.Source
	// LastPoll is what SetPolled stored, or empty.
	LastPoll []byte
}

// SaveSource stores a source, which is then due for a poll.
func (db *DB) SaveSource(ctx context.Context, s schema.Source) error {
	definition, err := json.Marshal(s)
	if err == nil {
		_, err = db.ExecContext(ctx, `INSERT INTO tarn_sources VALUES (?, ?, '', '')
			ON CONFLICT (name) DO UPDATE SET definition = excluded.definition, last_poll = ''`, s.Name, string(definition))
	}
	return err
}

// Sources lists the sources by name. Where there is no lake, there are none.
func (db *DB) Sources(ctx context.Context) ([]Source, error) {
	return scanAll(ctx, db, func(rows *sql.Rows) (s Source, err error) {
		var definition []byte
		err = rows.Scan(&definition, &s.LastPoll)
		return s, errors.Join(err, json.Unmarshal(definition, &s.Source))
	}, `SELECT definition, last_poll FROM tarn_sources ORDER BY name`)
}

// PassedOver is what SetPolled stored about the files that gave no rows, or empty.
func (db *DB) PassedOver(ctx context.Context, name string) (files []byte, err error) {
	err = db.QueryRowContext(ctx, `SELECT passed_over FROM tarn_sources WHERE name = ?`, name).Scan(&files)
	return files, err
}

// ForgetPassedOver empties PassedOver for all sources.
func (db *DB) ForgetPassedOver(ctx context.Context) error {
	_, err := db.ExecContext(ctx, `UPDATE tarn_sources SET passed_over = ''`)
	return err
}

// SetPolled stores the outcome of a poll, unless the source has been changed or removed meanwhile.
func (db *DB) SetPolled(ctx context.Context, s schema.Source, poll, passedOver []byte) error {
	definition, err := json.Marshal(s)
	if err == nil {
		_, err = db.ExecContext(ctx, `UPDATE tarn_sources SET last_poll = ?, passed_over = ? WHERE name = ? AND definition = ?`,
			string(poll), string(passedOver), s.Name, string(definition))
	}
	return err
}

// DeleteSource forgets a source, if there is one of that name.
func (db *DB) DeleteSource(ctx context.Context, name string) error {
	_, err := db.ExecContext(ctx, `DELETE FROM tarn_sources WHERE name = ?`, name)
	return err
}
