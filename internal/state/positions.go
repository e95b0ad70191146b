package state

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// Ingested is the last record of a stream's partition up to which every table has its events, or empty.
func (db *DB) Ingested(ctx context.Context, partition string) (position string, err error) {
	err = db.QueryRowContext(ctx, `SELECT position FROM tarn_ingested WHERE stream_partition = ?`, partition).Scan(&position)
	if errors.Is(err, sql.ErrNoRows) {
		return "", nil
	}
	return position, err
}

// SetIngested moves that position, but never back.
func (db *DB) SetIngested(ctx context.Context, partition, position string) error {
	_, err := db.ExecContext(ctx, `INSERT INTO tarn_ingested VALUES (?, ?)
		ON CONFLICT (stream_partition) DO UPDATE SET position = excluded.position WHERE excluded.position > tarn_ingested.position`, partition, position)
	return err
}

// Dropped is when a table of this name was last dropped, or the zero time.
func (db *DB) Dropped(ctx context.Context, table string) (time.Time, error) {
	var micros int64
	err := db.QueryRowContext(ctx, `SELECT dropped_at FROM tarn_dropped WHERE table_name = ?`, table).Scan(&micros)
	if errors.Is(err, sql.ErrNoRows) {
		return time.Time{}, nil
	}
	return time.UnixMicro(micros), err
}

// SetDropped records a drop, so that the events which the stream still holds do not make the table anew.
func (db *DB) SetDropped(ctx context.Context, table string, now time.Time) error {
	_, err := db.ExecContext(ctx, `INSERT INTO tarn_dropped VALUES (?, ?)
		ON CONFLICT (table_name) DO UPDATE SET dropped_at = excluded.dropped_at`, table, now.UnixMicro())
	return err
}
