package state

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"log/slog"
	"sync"
	"time"
)

const (
	// Grace is how long a file stays after it was first seen unreferenced.
	Grace = time.Hour
	// leaseRenewal is also the age at which a lease is first written down. Grace covers shorter work, so a quick query
	// writes nothing.
	leaseRenewal = time.Minute
	// briefGrace is for files that are read only when a table is opened. It is long enough for a lease to be written down.
	briefGrace  = 2 * leaseRenewal
	leaseExpiry = 10 * leaseRenewal
)

// Lease keeps every file that is referenced now, or written from now on, until release is called.
func (db *DB) Lease() (release func()) {
	started, done := time.Now(), make(chan struct{})
	var keeper sync.WaitGroup
	keeper.Go(func() {
		id, written := rand.Text(), false
		for {
			select {
			case now := <-time.After(leaseRenewal):
				written = true
				if err := db.renew(id, started, now); err != nil {
					slog.Warn("could not renew a lease", "error", err)
				}
			case <-done:
				if written {
					_, _ = db.ExecContext(context.Background(), `DELETE FROM tarn_leases WHERE id = ?`, id) // else it expires
				}
				return
			}
		}
	})
	return func() {
		close(done)
		keeper.Wait()
	}
}

func (db *DB) renew(id string, started, now time.Time) error {
	_, err := db.ExecContext(context.Background(), `INSERT INTO tarn_leases VALUES (?, ?, ?)
		ON CONFLICT (id) DO UPDATE SET renewed_at = excluded.renewed_at`, id, started.Unix(), now.Unix())
	return err
}

// SweepDue reports whether the last sweep is older than interval, and if so counts one as begun.
func (db *DB) SweepDue(ctx context.Context, now time.Time, interval time.Duration) (bool, error) {
	result, err := db.ExecContext(ctx, `UPDATE tarn_lake SET swept_at = ? WHERE swept_at <= ?`, now.Unix(), now.Add(-interval).Unix())
	if err != nil {
		return false, err
	}
	changed, err := result.RowsAffected()
	return changed > 0, err
}

// Condemn records that exactly these files are unreferenced, and returns those that have been so for the grace
// period and since before every live lease began. For the files that brief picks, the period is minutes.
func (db *DB) Condemn(ctx context.Context, unreferenced []string, brief func(string) bool, now time.Time) (due []string, err error) {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer func() { _ = tx.Rollback() }()
	if _, err := tx.ExecContext(ctx, `DELETE FROM tarn_leases WHERE renewed_at < ?`, now.Add(-leaseExpiry).Unix()); err != nil {
		return nil, err
	}
	var oldest sql.NullInt64
	if err := tx.QueryRowContext(ctx, `SELECT min(started_at) FROM tarn_leases`).Scan(&oldest); err != nil {
		return nil, err
	}
	cutoff := now.Add(-briefGrace).Unix()
	if oldest.Valid {
		cutoff = min(cutoff, oldest.Int64-1)
	}
	known, err := takeUnreferenced(ctx, tx)
	if err != nil {
		return nil, err
	}
	for _, name := range unreferenced {
		since, ok := known[name]
		if !ok {
			since = now.Unix()
		}
		if since <= cutoff && (brief(name) || since <= now.Add(-Grace).Unix()) {
			due = append(due, name)
		}
		if _, err := tx.ExecContext(ctx, `INSERT INTO tarn_unreferenced VALUES (?, ?)`, name, since); err != nil {
			return nil, err
		}
	}
	return due, tx.Commit()
}

func takeUnreferenced(ctx context.Context, tx *Tx) (known map[string]int64, err error) {
	rows, err := tx.QueryContext(ctx, `DELETE FROM tarn_unreferenced RETURNING name, since`)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	known = map[string]int64{}
	for rows.Next() {
		var name string
		var since int64
		if err := rows.Scan(&name, &since); err != nil {
			return nil, err
		}
		known[name] = since
	}
	return known, rows.Err()
}
