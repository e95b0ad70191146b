package state

import (
	"context"
	"database/sql"
	"time"
)

// With PostgreSQL each machine may have a folder of its own, with results, cached files and id hashes. An erasure gets
// a number, and every folder reports the last one that it was cleaned for.

// retiredAfter is how long a folder may go unused before it is taken to be gone, as a container's is.
const retiredAfter = 30 * 24 * time.Hour

// Folder is one of those.
type Folder struct {
	// Place is its machine and path.
	Place string
	// Served says that a server looks after it now.
	Served bool
}

// AddErasure has every folder drop what it has kept from before some time ago.
func (db *DB) AddErasure(ctx context.Context, ago time.Duration) (number int64, err error) {
	if _, err := db.ExecContext(ctx, `DELETE FROM tarn_folders WHERE used_at < `+clock+` - ?`, retiredAfter.Milliseconds()); err != nil {
		return 0, err
	}
	return db.nextEpoch(ctx, "erasure", ago)
}

// LastErasure is 0 if there has been none.
func (db *DB) LastErasure(ctx context.Context) (number int64, ago time.Duration, err error) {
	var millis int64
	err = db.QueryRowContext(ctx, `SELECT coalesce(max(number), 0), coalesce(`+clock+` - max(began_at), 0) FROM tarn_epochs WHERE name = 'erasure'`).Scan(&number, &millis)
	return number, time.Duration(millis) * time.Millisecond, err
}

// SetFolder records that a folder is in use, and the last erasure that it was cleaned for.
func (db *DB) SetFolder(ctx context.Context, f Folder, erasure int64) error {
	_, err := db.ExecContext(ctx, `INSERT INTO tarn_folders VALUES (?, ?, CASE WHEN ? THEN `+clock+` ELSE 0 END, `+clock+`) ON CONFLICT (place) DO UPDATE
		SET erasure = greatest(tarn_folders.erasure, excluded.erasure), served_at = greatest(tarn_folders.served_at, excluded.served_at), used_at = excluded.used_at`,
		f.Place, erasure, f.Served)
	return err
}

// FoldersBehind lists those that have not been cleaned for an erasure, the last served first.
func (db *DB) FoldersBehind(ctx context.Context, erasure int64) ([]Folder, error) {
	return scanAll(ctx, db, func(rows *sql.Rows) (f Folder, err error) {
		err = rows.Scan(&f.Place, &f.Served)
		return f, err
	}, `SELECT place, served_at >= `+clock+` - ? FROM tarn_folders WHERE erasure < ? ORDER BY served_at DESC, place`, Silence.Milliseconds(), erasure)
}
