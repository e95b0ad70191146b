package engine

import (
	"context"
	"slices"
	"sync"
)

// These bound the memory of the prepared queries, each of which holds its text's tree.
const (
	maxPrepared     = 128
	maxPreparedText = 32 << 10
)

// StreamOften is Stream for a quick query that is likely to come again. It is parsed and described once, and DuckDB
// plans and runs it each time. The text must have no effect on its session, and always give the same columns.
func (s *Session) StreamOften(ctx context.Context, query string, sink RowSink) error {
	query, err := s.supply(ctx, query) // this session holds the files, and the prepared one none
	if err != nil {
		return err
	}
	if s.changed || len(query) > maxPreparedText {
		return s.Stream(ctx, query, sink)
	}
	key := Statement{SQL: query, Timezone: s.zone.String()}
	p := s.engine.prepared.take(key)
	if p == nil {
		own, err := s.engine.connect(ctx, key.Timezone)
		if err != nil {
			return err
		}
		p = &prepared{key: key, session: own}
		if p.statement, err = own.compile(ctx, query); err != nil {
			p.close()
			return s.Stream(ctx, query, sink) // which knows more ways, and else gives the error
		}
	}
	out := &delivery{sink: sink}
	if out.plan(p.statement.columns, s.zone); out.converts {
		err = s.Stream(ctx, query, sink)
	} else {
		err = p.session.conn.Raw(func(any) error { return send(ctx, p.statement.Stmt, out) })
	}
	if err != nil {
		p.close()
		return err
	}
	s.engine.prepared.put(p)
	return nil
}

// prepared is a query on a connection that runs nothing else, so that it sees nothing that another query left.
type prepared struct {
	key       Statement
	session   *Session
	statement compiled
}

func (p *prepared) close() {
	if p.statement.Stmt != nil {
		_ = p.statement.Close() // both fail only if they are closed already
	}
	_ = p.session.conn.Close()
}

// idlePrepared holds those that are not running.
type idlePrepared struct {
	mu     sync.Mutex
	all    []*prepared // the first ran longest ago
	closed bool
}

func (idle *idlePrepared) take(key Statement) *prepared {
	idle.mu.Lock()
	defer idle.mu.Unlock()
	i := slices.IndexFunc(idle.all, func(p *prepared) bool { return p.key == key })
	if i < 0 {
		return nil
	}
	p := idle.all[i]
	idle.all = slices.Delete(idle.all, i, i+1)
	return p
}

func (idle *idlePrepared) put(p *prepared) {
	idle.mu.Lock()
	defer idle.mu.Unlock()
	if idle.all = append(idle.all, p); len(idle.all) > maxPrepared || idle.closed {
		idle.all[0].close()
		idle.all = slices.Delete(idle.all, 0, 1)
	}
}

func (idle *idlePrepared) close() {
	idle.mu.Lock()
	defer idle.mu.Unlock()
	for _, p := range idle.all {
		p.close()
	}
	idle.all, idle.closed = nil, true
}
