// Package engine runs SQL on an embedded DuckDB, and parses it with DuckDB's own parser.
package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"sync"

	"github.com/duckdb/duckdb-go/v2"

	"tarn/internal/schema"
)

// Engine is a DuckDB in memory. It is safe for concurrent use.
type Engine struct {
	scratchDir string
	bounds     url.Values
	confined   *Confinement
	prepared   idlePrepared

	mu     sync.Mutex
	db     *sql.DB // nil until first use
	closed bool
}

// Statement is SQL and the zone that it runs in.
type Statement struct {
	SQL string
	// Timezone is an IANA name. Empty means UTC.
	Timezone string
}

// New returns an engine that starts on first use. It spills below scratchDir if that exists by then, and else not at all.
func New(scratchDir string) *Engine { return &Engine{scratchDir: scratchDir} }

// NewBounded is New for background work, which must leave memory and cores to others.
func NewBounded(scratchDir string, memoryBytes int64, threads int) *Engine {
	return &Engine{scratchDir: scratchDir, bounds: url.Values{"memory_limit": {fmt.Sprint(memoryBytes, "B")}, "threads": {fmt.Sprint(threads)}}}
}

// Close stops the engine, which removes what it spilled.
func (e *Engine) Close() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.closed = true
	e.prepared.close()
	if e.db == nil {
		return nil
	}
	return e.db.Close()
}

// Query runs a statement and calls read once, with all its rows. It checks the rows' error and closes them.
func (e *Engine) Query(ctx context.Context, statement Statement, read func(*sql.Rows) error) error {
	return e.WithSession(ctx, statement.Timezone, func(s *Session) error { return s.Query(ctx, statement.SQL, read) })
}

// Exec runs a statement that gives no rows.
func (e *Engine) Exec(ctx context.Context, statement Statement) error {
	return e.WithSession(ctx, statement.Timezone, func(s *Session) error { return s.Exec(ctx, statement.SQL) })
}

// WithSession calls use with a connection of its own, in the given zone. Its temporary objects end with it.
func (e *Engine) WithSession(ctx context.Context, timezone string, use func(*Session) error) error {
	s, err := e.connect(ctx, timezone)
	if err != nil {
		return err
	}
	defer s.close()
	return use(s)
}

func (e *Engine) connect(ctx context.Context, timezone string) (*Session, error) {
	zone, err := schema.Zone(timezone)
	if err != nil {
		return nil, err
	}
	db, err := e.start()
	if err != nil {
		return nil, err
	}
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	if zone.String() != "UTC" {
		if _, err := conn.ExecContext(ctx, "SET SESSION TimeZone = "+Literal(timezone)); err != nil {
			return nil, errors.Join(err, conn.Close())
		}
	}
	return &Session{engine: e, conn: conn, zone: zone}, nil
}

func (e *Engine) start() (*sql.DB, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return nil, errors.New("the SQL engine is closed")
	}
	if e.db != nil {
		return e.db, nil
	}
	settings := url.Values{
		"autoinstall_known_extensions": {"false"},
		"autoload_known_extensions":    {"false"},
		"temp_directory":               {e.spillDir()},
	}
	maps.Copy(settings, e.bounds)
	connector, err := duckdb.NewConnector("?"+settings.Encode(), nil)
	if err != nil {
		return nil, fmt.Errorf("start the SQL engine: %w", err)
	}
	db := sql.OpenDB(connector)
	db.SetMaxIdleConns(0) // so that no session sees what another left
	// The first two would otherwise follow the machine's locale. The file cache keeps an entry for every file that was
	// ever read, and must not remember the holes of a copy from S3.
	_, err = db.Exec("SET GLOBAL Calendar = 'gregorian'; SET GLOBAL TimeZone = 'UTC'; SET GLOBAL enable_external_file_cache = false")
	if err = cmp.Or(err, addRelay(db)); err != nil {
		return nil, errors.Join(fmt.Errorf("start the SQL engine: %w", err), db.Close())
	}
	if e.confined != nil {
		if _, err := db.Exec(e.confined.statements()); err != nil {
			return nil, errors.Join(fmt.Errorf("confine the SQL engine: %w", err), db.Close())
		}
	}
	e.db = db
	return db, nil
}

// spillDir names a folder that DuckDB makes when it first spills. Engines that shared one would overwrite each other's files.
func (e *Engine) spillDir() string {
	if _, err := os.Stat(e.scratchDir); err != nil {
		return ""
	}
	return filepath.Join(e.scratchDir, "spill-"+rand.Text())
}
