package identity

import (
	"bytes"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"tarn/internal/decode"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/rawjson"
	"tarn/internal/wrangle"
)

// retryIndexAfter is the pause after an index could not be made.
const retryIndexAfter = time.Minute

// Resolver gives live events their persons before they are stored. That only spares Apply from replacing their rows,
// so whatever it cannot do at once, it leaves. It is safe for concurrent use, and a nil one does nothing.
type Resolver struct {
	patience time.Duration
	lake     *lake.Lake
	engine   *engine.Engine
	// indexes has a chan *index for each table. Whoever has taken the index out may use it.
	indexes sync.Map
	// indexing ends with Close.
	indexing context.Context
	stop     context.CancelFunc
}

// NewResolver returns a resolver that indexes a table's links in the background, once its events ask for them.
// They wait for that no longer than patience.
func NewResolver(l *lake.Lake, eng *engine.Engine, patience time.Duration) *Resolver {
	r := &Resolver{patience: patience, lake: l, engine: eng}
	r.indexing, r.stop = context.WithCancel(context.Background())
	return r
}

// Close frees the indexes. No call of Resolve may be under way.
func (r *Resolver) Close() {
	r.stop()
	for _, shelf := range r.indexes.Range {
		(<-shelf.(chan *index)).close()
	}
}

// Resolve replaces those of a table's records that have events of linked ids by copies with the users as persons.
func (r *Resolver) Resolve(ctx context.Context, t *lake.Table, records []*wrangle.Record) {
	if r == nil || !Linkable(t) || hashed(t) != "" { // ids are hashed only later
		return
	}
	shared := t.Def.Declared.SharedIdentities
	links, _ := findLinks(ctx, r.lake, t.Name) // Apply reports the error
	if links == nil || links.Properties[sharedProperty] != shared.String() {
		return
	}
	ids := map[string]bool{}
	for _, record := range records {
		if record.Tracking {
			for line := range bytes.Lines(record.Lines) {
				if id, _, _ := decode.AnonymousPerson(line); id != nil && !ids[string(id)] {
					ids[string(id)] = true
				}
			}
		}
	}
	users := r.users(t, links, slices.Sorted(maps.Keys(ids)))
	if len(users) == 0 {
		return
	}
	var lines []byte
	for i, record := range records {
		if !record.Tracking {
			continue
		}
		if lines = appendResolved(lines[:0], record.Lines, shared.Scope(record.App), users); len(lines) > 0 {
			resolved := *record
			resolved.SetLines(lines)
			records[i] = &resolved
		}
	}
}

// appendResolved appends nothing if no line has a link.
func appendResolved(to, lines []byte, scope string, users map[key]string) []byte {
	copied, at := 0, 0
	for line := range bytes.Lines(lines) {
		id, start, end := decode.AnonymousPerson(line)
		if user, linked := users[key{scope, string(id)}]; linked {
			to, copied = rawjson.AppendText(append(to, lines[copied:at+start]...), user), at+end
		}
		at += len(line)
	}
	if copied == 0 {
		return to
	}
	return append(to, lines[copied:]...)
}

// users is nil unless the index has just these links in time.
func (r *Resolver) users(t, links *lake.Table, ids []string) map[key]string {
	if len(ids) == 0 {
		return nil
	}
	fresh := make(chan *index, 1)
	fresh <- &index{}
	stored, _ := r.indexes.LoadOrStore(t.Name, fresh)
	shelf := stored.(chan *index)
	var x *index
	select {
	case x = <-shelf:
	default:
		return nil
	}
	if !x.holds(links) {
		go r.follow(x, shelf, t, links, r.lake.Lease())
		select {
		case x = <-shelf:
		case <-time.After(r.patience):
			return nil
		}
	}
	defer func() { shelf <- x }()
	if !x.holds(links) {
		return nil
	}
	users, err := x.users(ids)
	if err != nil {
		slog.Warn("could not look links up, so rows get their persons later", "table", t.Name, "error", err)
		x.close()
	}
	return users
}

func (r *Resolver) follow(x *index, shelf chan<- *index, t, links *lake.Table, release func()) {
	err := x.follow(r.indexing, r.engine, t, links)
	if release(); err != nil && r.indexing.Err() == nil {
		slog.Warn("could not index the links, so rows get their persons later", "table", t.Name, "error", err)
		select {
		case <-r.indexing.Done():
		case <-time.After(retryIndexAfter):
		}
	}
	shelf <- x
}
