package state

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"

	"tarn/internal/schema"
)

// Alert is a definition with its progress. Times are Unix seconds, and zero before the first check.
type Alert struct {
	schema.Alert
	// Since is where the table's whole hours ended at the first check, and Checked at the last one that succeeded.
	Since, Checked int64
	// Problem is why the last check failed.
	Problem string
}

// Alerted is a finding that an alert has sent.
type Alerted struct {
	ID       string
	Began    int64
	Finding  []byte
	Resolved bool
}

// SaveAlert stores a definition. Unless it keeps its history, the alert starts afresh.
func (db *DB) SaveAlert(ctx context.Context, a schema.Alert, keepHistory bool) error {
	definition, err := json.Marshal(a)
	if err == nil && !keepHistory {
		err = db.DeleteAlert(ctx, a.Name)
	}
	if err == nil {
		_, err = db.ExecContext(ctx, `INSERT INTO tarn_alerts (name, definition, webhook) VALUES (?, ?, ?)
			ON CONFLICT (name) DO UPDATE SET definition = excluded.definition, webhook = excluded.webhook`, a.Name, string(definition), a.Webhook)
	}
	return err
}

// Alerts lists the alerts by name.
func (db *DB) Alerts(ctx context.Context) ([]Alert, error) {
	return scanAll(ctx, db, func(rows *sql.Rows) (a Alert, err error) {
		var definition []byte
		err = rows.Scan(&definition, &a.Webhook, &a.Since, &a.Checked, &a.Problem)
		return a, errors.Join(err, json.Unmarshal(definition, &a.Alert))
	}, `SELECT definition, webhook, since, checked, problem FROM tarn_alerts ORDER BY name`)
}

// SetAlertProgress records a check.
func (db *DB) SetAlertProgress(ctx context.Context, a Alert) error {
	_, err := db.ExecContext(ctx, `UPDATE tarn_alerts SET since = ?, checked = ?, problem = ? WHERE name = ?`, a.Since, a.Checked, storable(a.Problem), a.Name)
	return err
}

// DeleteAlert forgets an alert and what it has sent.
func (db *DB) DeleteAlert(ctx context.Context, name string) error {
	if _, err := db.ExecContext(ctx, `DELETE FROM tarn_alerted WHERE alert = ?`, name); err != nil {
		return err
	}
	_, err := db.ExecContext(ctx, `DELETE FROM tarn_alerts WHERE name = ?`, name)
	return err
}

// Alerted lists the latest findings that an alert has sent, newest first.
func (db *DB) Alerted(ctx context.Context, alert string) ([]Alerted, error) {
	return scanAll(ctx, db, func(rows *sql.Rows) (a Alerted, err error) {
		err = rows.Scan(&a.ID, &a.Began, &a.Finding, &a.Resolved)
		return a, err
	}, `SELECT id, began, finding, resolved = 1 FROM tarn_alerted WHERE alert = ? ORDER BY began DESC LIMIT 100`, alert)
}

// SetAlerted records a finding as sent, or changes it.
func (db *DB) SetAlerted(ctx context.Context, alert string, a Alerted) error {
	resolved := 0
	if a.Resolved {
		resolved = 1
	}
	_, err := db.ExecContext(ctx, `INSERT INTO tarn_alerted VALUES (?, ?, ?, ?, ?)
		ON CONFLICT (alert, id) DO UPDATE SET began = excluded.began, finding = excluded.finding, resolved = excluded.resolved`,
		alert, a.ID, a.Began, string(a.Finding), resolved)
	return err
}
