package state

import (
	"context"
	"encoding/json"
	"errors"

	"tarn/internal/schema"
)

// SaveAttributions stores all of them or none.
func (db *DB) SaveAttributions(ctx context.Context, all []schema.Attribution) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	for _, a := range all {
		definition, err := json.Marshal(a)
		if err == nil {
			_, err = tx.ExecContext(ctx, `INSERT INTO tarn_attributions VALUES (?, ?)
				ON CONFLICT (name) DO UPDATE SET definition = excluded.definition`, a.Name, string(definition))
		}
		if err != nil {
			return errors.Join(err, tx.Rollback())
		}
	}
	return tx.Commit()
}

// Attributions lists the attributions by name. Where there is no lake, there are none.
func (db *DB) Attributions(ctx context.Context) (all []schema.Attribution, err error) {
	if db == nil {
		return nil, nil
	}
	rows, err := db.QueryContext(ctx, `SELECT definition FROM tarn_attributions ORDER BY name`)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	for rows.Next() {
		var a schema.Attribution
		var definition []byte
		if err := rows.Scan(&definition); err != nil {
			return nil, err
		}
		if err := json.Unmarshal(definition, &a); err != nil {
			return nil, err
		}
		all = append(all, a)
	}
	return all, rows.Err()
}

// DeleteAttribution forgets an attribution, if there is one of that name.
func (db *DB) DeleteAttribution(ctx context.Context, name string) error {
	_, err := db.ExecContext(ctx, `DELETE FROM tarn_attributions WHERE name = ?`, name)
	return err
}
