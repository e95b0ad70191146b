package state

import (
	"context"
	"database/sql"
	"errors"
)

// Catalog is the address of the lake's outside catalog, or empty.
func (db *DB) Catalog(ctx context.Context) (address string, err error) {
	err = db.QueryRowContext(ctx, `SELECT coalesce(max(address), '') FROM tarn_catalog`).Scan(&address)
	return address, err
}

// SetCatalog records that address.
func (db *DB) SetCatalog(ctx context.Context, address string) error {
	_, err := db.ExecContext(ctx, `INSERT INTO tarn_catalog VALUES (1, ?) ON CONFLICT (one) DO UPDATE SET address = excluded.address`, address)
	return err
}

// TableStanding says whether an outside catalog must have a table.
type TableStanding int

// The standings.
const (
	TableGone    TableStanding = iota
	TableLeaving               // a drop has begun
	TableLive
)

// TableNote is the newest state of a table that anybody has seen in an outside catalog.
type TableNote struct {
	UUID     string
	Sequence int64
	Standing TableStanding
}

// TableNote is zero for an unknown table.
func (db *DB) TableNote(ctx context.Context, name string) (n TableNote, err error) {
	err = db.QueryRowContext(ctx, `SELECT uuid, last_sequence, standing FROM tarn_catalog_tables WHERE table_name = ?`, name).Scan(&n.UUID, &n.Sequence, &n.Standing)
	if errors.Is(err, sql.ErrNoRows) {
		return n, nil
	}
	return n, err
}

// NoteTable records a state, unless the same table is known further. It never revives one that is dropped.
func (db *DB) NoteTable(ctx context.Context, name string, n TableNote) error {
	if known, err := db.TableNote(ctx, name); err != nil || known.UUID == n.UUID && known.Sequence >= n.Sequence {
		return err // so a reader writes nothing
	}
	_, err := db.ExecContext(ctx, `INSERT INTO tarn_catalog_tables AS known VALUES (?, ?, ?, ?) ON CONFLICT (table_name) DO UPDATE
		SET uuid = excluded.uuid, last_sequence = excluded.last_sequence,
			standing = CASE WHEN known.uuid = excluded.uuid THEN known.standing ELSE excluded.standing END
		WHERE known.uuid <> excluded.uuid OR known.last_sequence < excluded.last_sequence`, name, n.UUID, n.Sequence, int(TableLive))
	return err
}

// SetStanding changes that of a table, but not of a later one of its name.
func (db *DB) SetStanding(ctx context.Context, name, uuid string, standing TableStanding) error {
	_, err := db.ExecContext(ctx, `UPDATE tarn_catalog_tables SET standing = ? WHERE table_name = ? AND uuid = ?`, int(standing), name, uuid)
	return err
}

// NotedTables lists those that are not gone.
func (db *DB) NotedTables(ctx context.Context) ([]string, error) {
	return scanAll(ctx, db, scanText, `SELECT table_name FROM tarn_catalog_tables WHERE standing <> ?`, int(TableGone))
}
