package state

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"tarn/internal/schema"
)

// Role says what a key may do.
type Role string

// The roles.
const (
	WriteRole Role = "write" // send events and nothing else; such a key ships in apps, so it is public
	ReadRole  Role = "read"
	AdminRole Role = "admin"
)

// Key is a credential and its scope. An empty App or Table sets no scope.
type Key struct {
	ID string `json:"id"`
	// Token is what a client presents. That of a read or admin key is known only to the caller of CreateKey.
	Token   string    `json:"key,omitempty"`
	Role    Role      `json:"role"`
	App     string    `json:"app,omitempty"`
	Table   string    `json:"table,omitempty"`
	Created time.Time `json:"created_at"`
	Revoked time.Time `json:"revoked_at,omitzero"`
	// NoSpill has a request refused where no remote stream acknowledges it.
	NoSpill bool `json:"no_spill,omitempty"`

	hash string
}

// hashToken needs no salt or stretching, because a token is 128 random bits.
func hashToken(token []byte) (text [2 * sha256.Size]byte) {
	sum := sha256.Sum256(token)
	hex.Encode(text[:], sum[:])
	return text
}

// CreateKey makes a key.
func (db *DB) CreateKey(ctx context.Context, role Role, app, table string) (key Key, err error) {
	if roles := []string{string(WriteRole), string(ReadRole), string(AdminRole)}; !slices.Contains(roles, string(role)) {
		return Key{}, schema.NotFound("role", string(role), roles)
	}
	if table != "" {
		if table, err = schema.TableName(table); err != nil {
			return Key{}, err
		}
	}
	key = Key{
		ID: strings.ToLower(rand.Text()[:10]), Token: "tarn_" + string(role) + "_" + rand.Text(),
		Role: role, App: app, Table: table, Created: time.Unix(time.Now().Unix(), 0).UTC(),
	}
	hash, public := hashToken([]byte(key.Token)), ""
	if role == WriteRole {
		public = key.Token
	}
	key.hash = string(hash[:])
	_, err = db.ExecContext(ctx, `INSERT INTO tarn_keys VALUES (?, ?, ?, ?, ?, ?, ?, 0)`,
		key.ID, key.hash, public, role, app, table, key.Created.Unix())
	return key, err
}

// Keys lists every key, revoked ones too, oldest first.
func (db *DB) Keys(ctx context.Context) ([]Key, error) {
	return scanAll(ctx, db, func(rows *sql.Rows) (key Key, err error) {
		var created, revoked int64
		err = rows.Scan(&key.ID, &key.hash, &key.Token, &key.Role, &key.App, &key.Table, &created, &revoked, &key.NoSpill)
		if key.Created = time.Unix(created, 0).UTC(); revoked != 0 {
			key.Revoked = time.Unix(revoked, 0).UTC()
		}
		return key, err
	}, `SELECT id, hash, public_token, role, app, table_name, created_at, revoked_at,
		id IN (SELECT id FROM tarn_unspilled_keys) FROM tarn_keys ORDER BY created_at, id`)
}

// ForbidSpill sets a key's NoSpill.
func (db *DB) ForbidSpill(ctx context.Context, id string) error {
	_, err := db.ExecContext(ctx, `INSERT INTO tarn_unspilled_keys VALUES (?)`, id)
	return err
}

// RevokeKey ends the key with that id. Revoking it again changes nothing.
func (db *DB) RevokeKey(ctx context.Context, id string) error {
	found, err := changedAny(db.ExecContext(ctx,
		`UPDATE tarn_keys SET revoked_at = CASE revoked_at WHEN 0 THEN ? ELSE revoked_at END WHERE id = ?`, time.Now().Unix(), id))
	if found || err != nil {
		return err
	}
	return schema.NotFound("key", id, nil)
}
