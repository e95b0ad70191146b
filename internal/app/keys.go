package app

import (
	"context"
	"errors"

	"tarn/internal/query"
	"tarn/internal/schema"
	"tarn/internal/state"
)

// CreateKey makes a key like wanted, in a lake that exists. The token of a read or admin key is never shown again.
func (a *App) CreateKey(ctx context.Context, wanted state.Key) (state.Key, error) {
	if wanted.NoSpill && wanted.Role != state.WriteRole {
		return state.Key{}, errors.New("--no-spill is for write keys")
	}
	if wanted.Role == state.AdminRole && (wanted.App != "" || wanted.Table != "") {
		return state.Key{}, errors.New("an admin key cannot be limited to an app or a table: make a read key")
	}
	key, err := a.lake.DB().CreateKey(ctx, wanted.Role, wanted.App, wanted.Table)
	if key.NoSpill = wanted.NoSpill; err == nil && key.NoSpill {
		err = a.lake.DB().ForbidSpill(ctx, key.ID)
	}
	return key, err
}

// Keys lists every key, revoked ones too.
func (a *App) Keys(ctx context.Context) ([]state.Key, error) {
	keys := []state.Key{}
	if a.lake.DB() == nil {
		return keys, nil
	}
	stored, err := a.lake.DB().Keys(ctx)
	return append(keys, stored...), err
}

// RevokeKey ends a key. Running servers refuse it within a second.
func (a *App) RevokeKey(ctx context.Context, id string) error {
	if a.lake.DB() == nil {
		return schema.NotFound("key", id, nil)
	}
	return a.lake.DB().RevokeKey(ctx, id)
}

// ErrWriteKey says that a token is a write key, which is public.
var ErrWriteKey = errors.New("a write key reads nothing: make a key with tarn key create --role read")

// Authorize says what a token may read. Its error is state.ErrUnknownKey or ErrWriteKey unless the keys cannot be read.
func (n *Node) Authorize(token string) (query.Scope, error) {
	key, err := n.keys.Find([]byte(token))
	if err != nil {
		return query.Scope{}, err
	}
	return ScopeOf(*key)
}
