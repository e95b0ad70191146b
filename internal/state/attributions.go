package state

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"

	"tarn/internal/schema"
)

// SaveAttributions stores all of them or none.
func (db *DB) SaveAttributions(ctx context.Context, all []schema.Attribution) error {
	return db.transact(ctx, func(tx *Tx) error {
		for _, a := range all {
			definition, err := json.Marshal(a)
			if err == nil {
				_, err = tx.ExecContext(ctx, `INSERT INTO tarn_attributions VALUES (?, ?)
					ON CONFLICT (name) DO UPDATE SET definition = excluded.definition`, a.Name, string(definition))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// Attributions lists the attributions by name. Where there is no lake, there are none.
func (db *DB) Attributions(ctx context.Context) ([]schema.Attribution, error) {
	return scanAll(ctx, db, func(rows *sql.Rows) (a schema.Attribution, err error) {
		var definition []byte
		err = rows.Scan(&definition)
		return a, errors.Join(err, json.Unmarshal(definition, &a))
	}, `SELECT definition FROM tarn_attributions ORDER BY name`)
}

// DeleteAttribution forgets an attribution, if there is one of that name.
func (db *DB) DeleteAttribution(ctx context.Context, name string) error {
	_, err := db.ExecContext(ctx, `DELETE FROM tarn_attributions WHERE name = ?`, name)
	return err
}
