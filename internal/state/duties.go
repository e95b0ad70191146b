package state

import "context"

// ExcuseDuty withdraws a duty's error, if it is still that one.
func (db *DB) ExcuseDuty(ctx context.Context, name, table, failure string) error {
	_, err := db.ExecContext(ctx, `UPDATE tarn_duties SET error = '' WHERE name = ? AND table_name = ? AND error = ?`, name, table, storable(failure))
	return err
}
