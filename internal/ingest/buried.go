package ingest

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

// The archive outlives a delete, so a table remembers the live events that it has lost on purpose, and a replay leaves
// them out. It keeps a digest of each one's request, and of its id, which a retry in another request shares.
const (
	// BuriedKey lists the attachments, which are runs of little-endian digests.
	BuriedKey = "deleted"
	// buriedBytes is the size at which another attachment begins.
	buriedBytes = 4 << 20
	// livePrefix starts the _source of every live event.
	livePrefix = "stream:"
)

// graves gives SQL for digests. They are keyed, since an id may be a person's.
type graves struct{ secret []byte }

func openGraves(ctx context.Context, l *lake.Lake) (g graves, err error) {
	g.secret, err = l.Privacy().Key(ctx, "deleted rows")
	return g, err
}

func (g graves) digest(values ...string) string {
	return fmt.Sprintf("md5_number_lower('%x' || [%s]::VARCHAR)", g.secret, strings.Join(values, ", "))
}

// ofKey is null for a row without an id.
func (g graves) ofKey(key lake.Key) string {
	return fmt.Sprintf("CASE WHEN %s THEN %s END", key.Present(), g.digest(key.Values()...))
}

// hasLiveEvents is also true of a table that took some once: a loaded row may have stood in for one of them.
func hasLiveEvents(t *lake.Table) bool {
	for key := range t.Properties {
		if strings.HasPrefix(key, offsetProperty("")) {
			return true
		}
	}
	source, err := t.Def.Column(schema.SourceColumn)
	return err == nil && slices.ContainsFunc(t.Files, func(f *lake.File) bool { // a replay sets no offset
		stats := f.Stats(source.ID)
		return string(stats.High) >= livePrefix && string(stats.Low) < livePrefix+"\xff"
	})
}

// Bury gives the attachments by which a delete remembers its live events, or nil if it has none. doomed is a relation of
// the addresses of its rows in files.
func Bury(ctx context.Context, l *lake.Lake, s *engine.Session, t *lake.Table, files []*lake.File, doomed string) (map[string][]string, error) {
	if !hasLiveEvents(t) {
		return nil, nil
	}
	g, err := openGraves(ctx, l)
	if err != nil {
		return nil, err
	}
	digests := []string{fmt.Sprintf("CASE WHEN starts_with(%s, '%s') THEN %s END", schema.SourceColumn, livePrefix, g.digest(schema.SourceColumn))}
	for _, key := range []lake.Key{lake.KeyOf(t.Def), messageKey(t.Def)} {
		if hasKey(t.Def, key) {
			digests = append(digests, g.ofKey(key))
		}
	}
	query := fmt.Sprintf(`SELECT DISTINCT digest FROM (SELECT unnest([%s]) AS digest FROM (%s) SEMI JOIN %s USING (%s, %s))
		WHERE digest IS NOT NULL`, strings.Join(digests, ", "), t.Relation(files, lake.RelationOptions{Positions: true, Columns: t.ColumnsIn(digests...)}), doomed,
		fileColumn, positionColumn)

	names := t.Attachments(BuriedKey)
	var run []byte
	if n := len(names) - 1; n >= 0 {
		if last, err := t.ReadAttachment(names[n]); err == nil && len(last) < buriedBytes { // a damaged one is for tarn verify
			names, run = names[:n], last
		}
	}
	attach := func() error {
		name, err := l.Attach(t.Name, ".deleted", run)
		names, run = append(names, name), run[:0]
		return err
	}
	var count int
	err = s.Query(ctx, query, engine.EachValue(func(digest uint64) error {
		count++
		if run = binary.LittleEndian.AppendUint64(run, digest); len(run) < buriedBytes {
			return nil
		}
		return attach()
	}))
	if err != nil || count == 0 {
		return nil, err
	}
	if len(run) > 0 {
		err = attach()
	}
	return map[string][]string{BuriedKey: names}, err
}

// buriedAmong gives those of a query's digests that a table remembers, as an SQL list of values, or else nothing.
func buriedAmong(ctx context.Context, eng *engine.Engine, t *lake.Table, query string) (string, error) {
	fresh := map[uint64]bool{}
	err := eng.Query(ctx, engine.Statement{SQL: query}, engine.EachValue(func(digest uint64) error {
		fresh[digest] = true
		return nil
	}))
	var buried []string
	for _, name := range t.Attachments(BuriedKey) {
		var run []byte
		if err == nil {
			run, err = t.ReadAttachment(name)
		}
		for ; len(run) >= 8; run = run[8:] {
			if digest := binary.LittleEndian.Uint64(run); fresh[digest] {
				buried = append(buried, fmt.Sprint(digest))
			}
		}
	}
	if err != nil || len(buried) == 0 {
		return "", err
	}
	return fmt.Sprintf("(SELECT unnest('[%s]'::UBIGINT[]))", strings.Join(buried, ",")), nil
}

// selectBuriedSources is a query for the _source of the records that the table has deleted rows of, or empty.
func selectBuriedSources(ctx context.Context, l *lake.Lake, eng *engine.Engine, t *lake.Table, records []*record) (string, error) {
	if len(t.Attachments(BuriedKey)) == 0 {
		return "", nil
	}
	g, err := openGraves(ctx, l)
	if err != nil {
		return "", err
	}
	digest, from := g.digest("source"), " FROM "+selectSources(records)+" sources(source)"
	buried, err := buriedAmong(ctx, eng, t, "SELECT "+digest+from)
	if buried == "" {
		return "", err
	}
	return "SELECT source" + from + " WHERE " + digest + " IN " + buried, nil
}

// selectBuriedIDs is a query for the losers among some new files whose ids the table, which may be nil, has deleted, or empty.
func selectBuriedIDs(ctx context.Context, l *lake.Lake, eng *engine.Engine, t, draft *lake.Table, keys []lake.Key) (string, error) {
	if len(t.Attachments(BuriedKey)) == 0 || len(keys) == 0 {
		return "", nil
	}
	g, err := openGraves(ctx, l)
	if err != nil {
		return "", err
	}
	var digests []string
	for _, key := range keys {
		digests = append(digests, g.ofKey(key))
	}
	rows := fmt.Sprintf("FROM (SELECT %s, %s, unnest([%s]) AS digest FROM (%s))", fileColumn, positionColumn, strings.Join(digests, ", "),
		draft.Relation(draft.Files, lake.RelationOptions{Positions: true}))
	buried, err := buriedAmong(ctx, eng, t, "SELECT digest "+rows+" WHERE digest IS NOT NULL")
	if buried == "" {
		return "", err
	}
	return fmt.Sprintf("SELECT DISTINCT %s, %s, true %s WHERE digest IN %s", fileColumn, positionColumn, rows, buried), nil
}
