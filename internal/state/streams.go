package state

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"strings"
	"time"
)

// PackClaim says where a pack of a remote stream was seen. A writer numbers the packs of each of its sessions.
type PackClaim struct {
	Session string
	Number  int64
	Place   string
}

// ClaimPacks takes at most one claim for a session. It returns those that stand: the first of the highest number.
func (db *DB) ClaimPacks(ctx context.Context, claims []PackClaim, now time.Time) (map[string]PackClaim, error) {
	standing := map[string]PackClaim{}
	// Statements that lock rows in one order cannot deadlock.
	slices.SortFunc(claims, func(a, b PackClaim) int { return cmp.Compare(a.Session, b.Session) })
	for some := range slices.Chunk(claims, 1000) {
		var values []any
		for _, c := range some {
			values = append(values, c.Session, c.Number, c.Place, now.Unix())
		}
		rows, err := scanAll(ctx, db, func(rows *sql.Rows) (c PackClaim, err error) {
			err = rows.Scan(&c.Session, &c.Number, &c.Place)
			return c, err
		}, `INSERT INTO tarn_packs VALUES `+placeholders(len(some), 4)+` ON CONFLICT (session) DO UPDATE SET
			number = CASE WHEN excluded.number > tarn_packs.number THEN excluded.number ELSE tarn_packs.number END,
			place = CASE WHEN excluded.number > tarn_packs.number THEN excluded.place ELSE tarn_packs.place END,
			claimed_at = excluded.claimed_at RETURNING session, number, place`, values...)
		if err != nil {
			return nil, err
		}
		for _, c := range rows {
			standing[c.Session] = c
		}
	}
	return standing, nil
}

// ForgetPacks removes the claims of the sessions that nobody has read since a time.
func (db *DB) ForgetPacks(ctx context.Context, since time.Time) error {
	_, err := db.ExecContext(ctx, `DELETE FROM tarn_packs WHERE claimed_at < ?`, since.Unix())
	return err
}

// SetReached records that a remote stream or engine has answered.
func (db *DB) SetReached(ctx context.Context, fingerprint string) error {
	_, err := db.ExecContext(ctx, `INSERT INTO tarn_streams VALUES (?) ON CONFLICT DO NOTHING`, fingerprint)
	return err
}

// Reached lists the fingerprints of those that have ever answered.
func (db *DB) Reached(ctx context.Context) ([]string, error) {
	return scanAll(ctx, db, scanText, `SELECT fingerprint FROM tarn_streams`)
}

// WebhookPosition is how far a webhook has come, and whether that was ever stored.
func (db *DB) WebhookPosition(ctx context.Context, name string) (position string, stored bool, err error) {
	found, err := scanAll(ctx, db, scanText, `SELECT position FROM tarn_webhooks WHERE name = ?`, name)
	return strings.Join(found, ""), len(found) > 0, err
}

// SetWebhookPosition stores that.
func (db *DB) SetWebhookPosition(ctx context.Context, name, position string) error {
	_, err := db.ExecContext(ctx, `INSERT INTO tarn_webhooks VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET position = excluded.position`, name, position)
	return err
}

// AddWebhookPosition stores a webhook's first position, unless another ingester has done so.
func (db *DB) AddWebhookPosition(ctx context.Context, name, position string) error {
	_, err := db.ExecContext(ctx, `INSERT INTO tarn_webhooks VALUES (?, ?) ON CONFLICT DO NOTHING`, name, position)
	return err
}

// SetReport stores what a server says of itself.
func (db *DB) SetReport(ctx context.Context, id string, report []byte, now time.Time) error {
	_, err := db.ExecContext(ctx, `INSERT INTO tarn_servers VALUES (?, ?, ?)
		ON CONFLICT (id) DO UPDATE SET seen_at = excluded.seen_at, report = excluded.report`, id, now.UnixMilli(), string(report))
	return err
}

// RemoveReports removes a server's report, and all from before a time.
func (db *DB) RemoveReports(ctx context.Context, id string, before time.Time) error {
	_, err := db.ExecContext(ctx, `DELETE FROM tarn_servers WHERE id = ? OR seen_at < ?`, id, before.UnixMilli())
	return err
}

// Reports lists those since a time.
func (db *DB) Reports(ctx context.Context, since time.Time) ([]string, error) {
	return scanAll(ctx, db, scanText, `SELECT report FROM tarn_servers WHERE seen_at >= ? ORDER BY id`, since.UnixMilli())
}
