package identity

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"tarn/internal/engine"
	"tarn/internal/lake"
)

const (
	// readLinks is how many links one query reads, since the engine holds a whole result.
	readLinks = 2 * 122880
	// insertLinks is how many one statement stores.
	insertLinks = 500
)

// index finds the users of anonymous ids. It is a temporary SQLite database, which keeps 16 MiB in memory and the
// rest in a file without a name, so it leaves nothing behind and nothing to repair. One goroutine uses it at a time.
type index struct {
	db *sql.DB
	// basis is what the stored links depend on, sequence their last commit, and count their number.
	basis           string
	sequence, count int64
}

// key is an anonymous id in a group of apps.
type key struct{ scope, anonymousID string }

func basisOf(links *lake.Table) string { return links.UUID + links.Properties[revisionProperty] }

func (x *index) holds(links *lake.Table) bool {
	return x.basis == basisOf(links) && x.sequence == links.Sequence()
}

func (x *index) close() {
	if x.db != nil {
		_ = x.db.Close() // nothing of it is kept
	}
	*x = index{}
}

// follow brings the index to a state of t's links. After an error it is empty.
func (x *index) follow(ctx context.Context, eng *engine.Engine, t, links *lake.Table) (err error) {
	if x.basis == basisOf(links) {
		err = x.add(ctx, eng, t, links)
	}
	if err == nil && (!x.holds(links) || x.count > links.Rows()) { // some have been deleted
		if err = x.start(ctx, links); err == nil {
			err = x.add(ctx, eng, t, links)
		}
	}
	if err != nil {
		x.close()
	}
	return err
}

func (x *index) start(ctx context.Context, links *lake.Table) (err error) {
	x.close()
	if x.db, err = sql.Open("sqlite3", ""); err != nil {
		return err
	}
	x.db.SetMaxOpenConns(1) // each connection has a database of its own
	x.basis = basisOf(links)
	_, err = x.db.ExecContext(ctx, `PRAGMA journal_mode = OFF; PRAGMA cache_size = -16384;
		CREATE TABLE links (anonymous_id TEXT, scope TEXT, user_id TEXT, PRIMARY KEY (anonymous_id, scope)) WITHOUT ROWID`)
	return err
}

func (x *index) add(ctx context.Context, eng *engine.Engine, t, links *lake.Table) error {
	var values []any
	flush := func() error {
		if len(values) == 0 {
			return nil
		}
		result, err := x.db.Exec("INSERT OR IGNORE INTO links VALUES "+strings.Repeat(",(?,?,?)", len(values)/3)[1:], values...)
		if err != nil {
			return err
		}
		added, err := result.RowsAffected()
		x.count, values = x.count+added, values[:0]
		return err
	}
	insert := func(link Link) error {
		if values = append(values, link.AnonymousID, t.Def.Declared.SharedIdentities.Scope(link.App), link.UserID); len(values) < 3*insertLinks {
			return nil
		}
		return flush()
	}
	for _, f := range after(x.sequence, links.Files) { // each is sorted as the index is
		for first := int64(0); first < f.Rows; first += readLinks {
			query := fmt.Sprintf("SELECT coalesce(app_id, ''), anonymous_id, user_id FROM (%s) WHERE %s BETWEEN %d AND %d",
				links.Relation([]*lake.File{f}, lake.RelationOptions{Positions: true}), engine.Ident(lake.PositionColumn), first, first+readLinks-1)
			if err := eachLink(ctx, eng, query, insert); err != nil {
				return err
			}
		}
	}
	x.sequence = links.Sequence()
	return flush()
}

// users looks some anonymous ids up, in all groups of apps.
func (x *index) users(anonymousIDs []string) (_ map[key]string, err error) {
	list, err := json.Marshal(anonymousIDs)
	if err != nil {
		return nil, err
	}
	rows, err := x.db.Query("SELECT scope, anonymous_id, user_id FROM json_each(?) CROSS JOIN links ON anonymous_id = value", string(list))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	found := map[key]string{}
	for rows.Next() {
		var k key
		var user string
		if err := rows.Scan(&k.scope, &k.anonymousID, &user); err != nil {
			return nil, err
		}
		found[k] = user
	}
	return found, rows.Err()
}
