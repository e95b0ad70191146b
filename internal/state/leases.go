package state

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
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
	return changedAny(db.ExecContext(ctx, `UPDATE tarn_lake SET swept_at = ? WHERE swept_at <= ?`, now.Unix(), now.Add(-interval).Unix()))
}

// Condemn records that exactly these files are unreferenced, and returns those that have been so for the grace
// period and since before every live lease began. For the files that brief picks, the period is minutes.
func (db *DB) Condemn(ctx context.Context, unreferenced []string, brief func(string) bool, now time.Time) (due []string, err error) {
	err = db.transact(ctx, func(tx *Tx) error {
		if _, err := tx.ExecContext(ctx, `DELETE FROM tarn_leases WHERE renewed_at < ?`, now.Add(-leaseExpiry).Unix()); err != nil {
			return err
		}
		var oldest sql.NullInt64
		if err := tx.QueryRowContext(ctx, `SELECT min(started_at) FROM tarn_leases`).Scan(&oldest); err != nil {
			return err
		}
		cutoff := now.Add(-briefGrace).Unix()
		if oldest.Valid {
			cutoff = min(cutoff, oldest.Int64-1)
		}
		known, err := ScanMap[int64](ctx, tx, `DELETE FROM tarn_unreferenced RETURNING name, since`)
		if err != nil {
			return err
		}
		var values []any
		for _, name := range unreferenced {
			since := cmp.Or(known[name], now.Unix())
			if values = append(values, name, since); since <= cutoff && (brief(name) || since <= now.Add(-Grace).Unix()) {
				due = append(due, name)
			}
		}
		return tx.insertAll(ctx, `INSERT INTO tarn_unreferenced VALUES %s`, 2, values)
	})
	return due, err
}

// Unreferenced gives the files that the last sweep found no use for.
func (db *DB) Unreferenced(ctx context.Context) (map[string]bool, error) {
	return ScanMap[bool](ctx, db, `SELECT name, true FROM tarn_unreferenced`)
}
