package query

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"sync"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

// reuseOrStream answers with an earlier result if results, which may be nil, has one for the same data.
func (p *plan) reuseOrStream(ctx context.Context, s *engine.Session, results *shelf, sink engine.RowSink) error {
	if results == nil || len(p.reads)+len(p.audienceTables) == 0 || !p.repeatable() {
		return p.stream(ctx, s, sink)
	}
	key, err := p.resultKey(ctx, s)
	if err != nil {
		return err
	}
	if !p.request.Explain { // which asks how the answer is made
		if p.reused = results.get(key); p.reused != nil {
			p.rollups, p.summarized.Uses = p.reused.Rollups, p.reused.Uses
			return p.reused.replay(sink)
		}
	}
	copying := &copyingSink{RowSink: sink}
	if err := p.stream(ctx, s, copying); err != nil {
		return err
	}
	if copying.kept.Rollups, copying.kept.Uses = p.rollups, p.summarized.Uses; copying.bytes <= maxResultBytes {
		results.put(key, copying.kept)
	}
	return nil
}

// program tells this build from others, which may answer differently.
var program = sync.OnceValue(func() string {
	path, _ := os.Executable()
	info, err := os.Stat(path)
	if err != nil {
		return fmt.Sprint("process ", os.Getpid())
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano())
})

// resultKey names all that a repeatable query's result is made from. Files never change, so a key is never stale.
func (p *plan) resultKey(ctx context.Context, s *engine.Session) (string, error) {
	key := sha256.New()
	fmt.Fprintf(key, "%q %q %q %#v %t\n", program(), p.text, p.request.Timezone, p.scope, p.request.NoRollups)
	// No rollup changes an answer, but one that comes or goes changes what the answer says of itself.
	tables, err := p.lake.Tables(ctx)
	if err != nil {
		return "", err
	}
	for _, name := range tables {
		if owner, _ := schema.Owner(name); schema.IsRollup(name) && p.readOf(owner) != nil {
			state, _ := p.lake.Find(ctx, name) // a damaged one is not used
			fmt.Fprintln(key, name, state != nil && len(state.Files) > 0)
		}
	}
	for _, r := range p.reads {
		fmt.Fprintf(key, "%q %q %q\n", r.table.Name, r.table.UUID, r.table.Def.Roles.App)
		for _, c := range p.use.columns(r.table.Def) {
			fmt.Fprintf(key, "%d %q %q\n", c.ID, c.Name, c.Type.SQL())
		}
		writeNames(key, p.filesOfKey(r))
	}
	for _, table := range p.audienceTables {
		var digest string
		err := s.Query(ctx, "SELECT concat(count(*), ' ', bit_xor(md5_number(#1))) FROM "+table, func(rows *sql.Rows) error {
			rows.Next()
			return rows.Scan(&digest)
		})
		if err != nil {
			return "", err
		}
		fmt.Fprintln(key, digest)
	}
	return hex.EncodeToString(key.Sum(nil)), nil
}

// filesOfKey go by time alone for an app's key. Whether a result is reused would otherwise tell of other apps' values.
func (p *plan) filesOfKey(r *read) []*lake.File {
	if p.scope.app() == "" {
		return r.files
	}
	def := r.table.Def
	filter := p.scope.filter(r.table)
	if i := def.Index(def.Roles.Time); i >= 0 {
		filter = allOf(filter, onlyOn(def.Columns[i].Name, r.filter))
	}
	return r.table.Prune(filter)
}

// onlyOn is a filter without its tests of other columns, so it holds at least wherever that does.
func onlyOn(column string, filter lake.Filter) lake.Filter {
	each := func(parts []lake.Filter) (kept []lake.Filter) {
		for _, part := range parts {
			kept = append(kept, onlyOn(column, part))
		}
		return kept
	}
	switch filter := filter.(type) {
	case lake.Compare:
		if filter.Column.Name == column {
			return filter
		}
	case lake.And:
		return allOf(each(filter)...)
	case lake.Or:
		return anyOf(each(filter)...)
	}
	return nil
}

func writeNames(w io.Writer, files []*lake.File) {
	for _, f := range files {
		_, _ = io.WriteString(w, f.Name+"\n") // a hash takes all
		writeNames(w, f.Deletes)
	}
}
