package app

import (
	"tarn/internal/query"
	"tarn/internal/state"
)

// Access is the key that a route or a page needs. Each asks more than the one before.
type Access int

// The levels of access.
const (
	Anyone    Access = iota
	AnyReader        // a read or admin key; the answer keeps to its scope
	AllApps          // one that is not limited to an app
	WholeLake        // nor to a table
	Admin
)

// Check returns a *Refusal if a key of that scope is not enough.
func (needed Access) Check(scope query.Scope) error {
	switch {
	case needed >= Admin && !scope.Rejects: // which only an admin key reads
		return &Refusal{Forbidden, "this needs an admin key"}
	case needed >= AllApps && scope.App != "":
		return &Refusal{Forbidden, "this tells of all apps, and the key is limited to one"}
	case needed >= WholeLake && scope.Table != "":
		return &Refusal{Forbidden, "this tells of all tables, and the key is limited to one"}
	}
	return nil
}

// ScopeOf says what a key may read. Its only error is ErrWriteKey.
func ScopeOf(key state.Key) (query.Scope, error) {
	if key.Role != state.ReadRole && key.Role != state.AdminRole {
		return query.Scope{}, ErrWriteKey
	}
	return query.Scope{Table: key.Table, App: key.App, Rejects: key.Role == state.AdminRole}, nil
}
