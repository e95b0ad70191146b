package state

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"time"

	"tarn/internal/schema"
)

// Pass is a kind of secret that stands in for a key until it expires. Only its hash is stored.
type Pass string

// The kinds of pass.
const (
	Session    Pass = "session"
	SignInCode Pass = "code"
)

// ErrUnknownPass says that a pass never existed, has expired or ended, or that its key is revoked.
var ErrUnknownPass = errors.New("unknown or expired session")

func hashPass(secret string) string {
	hash := hashToken([]byte(secret))
	return string(hash[:])
}

// IssuePass returns a new secret for a key. It removes the expired passes, and the key's oldest beyond schema.MaxSessions.
func (db *DB) IssuePass(ctx context.Context, kind Pass, keyID string, now time.Time, life time.Duration) (string, error) {
	_, err := db.ExecContext(ctx, `DELETE FROM tarn_sessions WHERE expires_at <= ? OR key_id = ? AND hash NOT IN
		(SELECT hash FROM tarn_sessions WHERE key_id = ? ORDER BY expires_at DESC LIMIT ?)`, now.Unix(), keyID, keyID, schema.MaxSessions-1)
	if err != nil {
		return "", err
	}
	secret := rand.Text()
	_, err = db.ExecContext(ctx, `INSERT INTO tarn_sessions VALUES (?, ?, ?, ?)`, hashPass(secret), kind, keyID, now.Add(life).Unix())
	return secret, err
}

// KeyOfPass returns the id, role and scope of the key that a pass stands for.
func (db *DB) KeyOfPass(ctx context.Context, kind Pass, secret string, now time.Time) (key Key, err error) {
	err = db.QueryRowContext(ctx, `SELECT id, role, app, table_name FROM tarn_sessions s JOIN tarn_keys ON id = key_id
		WHERE s.hash = ? AND kind = ? AND expires_at > ? AND revoked_at = 0`, hashPass(secret), kind, now.Unix()).
		Scan(&key.ID, &key.Role, &key.App, &key.Table)
	if errors.Is(err, sql.ErrNoRows) {
		err = ErrUnknownPass
	}
	return key, err
}

// EndPass removes a pass. Of several callers, all but one get ErrUnknownPass.
func (db *DB) EndPass(ctx context.Context, secret string) error {
	if ended, err := changedAny(db.ExecContext(ctx, `DELETE FROM tarn_sessions WHERE hash = ?`, hashPass(secret))); ended || err != nil {
		return err
	}
	return ErrUnknownPass
}
