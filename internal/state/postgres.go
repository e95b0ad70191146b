package state

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

// The keys of Tarn's advisory locks.
const (
	transactionLock = 0x7461726e_01
	tablesLock      = 0x7461726e_02
)

const (
	connectTimeout  = 10 * time.Second
	idleConnections = 4
	undefinedTable  = "42P01"
)

func connectPostgres(ctx context.Context, url string) (*DB, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil || !strings.HasPrefix(url, "postgres") || splitsPassword(url, config) {
		// The library's error quotes the URL, and cannot always find the password in a malformed one.
		return nil, errors.New("database must be a URL such as postgres://user:password@host:5432/name, with the password percent-encoded")
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	db := &DB{DB: stdlib.OpenDB(*config, stdlib.OptionAfterConnect(limitSilence)), Kind: PostgreSQL}
	db.SetMaxIdleConns(idleConnections)
	db.SetConnMaxIdleTime(time.Minute)
	if err := db.PingContext(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("database: %w", err), db.Close())
	}
	return db, nil
}

// splitsPassword reports whether a / ? # or @ in a password may have put some of it where errors show it.
func splitsPassword(url string, config *pgx.ConnConfig) bool {
	_, rest, _ := strings.Cut(url, "://")
	before, _, _ := strings.Cut(rest, "=") // the value of an option may have any character
	at := strings.LastIndex(before, "@")
	cut := at >= 0 && strings.ContainsAny(before[:at], "/?#") && !strings.HasSuffix(before[:at], ":"+config.Password)
	return cut || strings.Contains(config.Host, "@") || strings.Contains(config.Database, "@") && strings.Contains(rest, config.Database)
}

// limitSilence keeps a process that freezes in a transaction from holding all others up.
func limitSilence(ctx context.Context, conn *pgx.Conn) error {
	_, err := conn.Exec(ctx, fmt.Sprintf("SET idle_in_transaction_session_timeout = %d", Silence.Milliseconds()))
	return err
}

// changeTables runs change while no other process may make tables, since two that make the same one collide.
func (db *DB) changeTables(ctx context.Context, change func() error) error {
	lock, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Rollback() }()
	if _, err := lock.ExecContext(ctx, `SELECT pg_advisory_xact_lock($1)`, tablesLock); err != nil {
		return err
	}
	return change()
}

// addLackingTables looks first, since even an index that exists locks its table against all writers.
func (db *DB) addLackingTables(ctx context.Context) error {
	names, _ := tableNames()
	lacking, err := scanAll(ctx, db, scanText, `SELECT name FROM unnest(?::TEXT[]) name WHERE to_regclass(name) IS NULL`, names)
	if len(lacking) == 0 {
		return err
	}
	return db.changeTables(ctx, func() error { return db.addTables(ctx) })
}

// root is the lake that the database belongs to. If there is none, the error is fs.ErrNotExist.
func (db *DB) root(ctx context.Context) (root string, err error) {
	err = db.QueryRowContext(ctx, `SELECT root FROM tarn_root, tarn_lake`).Scan(&root)
	if failure, ok := errors.AsType[*pgconn.PgError](err); errors.Is(err, sql.ErrNoRows) || ok && failure.Code == undefinedTable {
		return "", fs.ErrNotExist
	}
	return root, err
}

// OpenPostgres opens the database of the lake at root. If it holds no lake, the error wraps fs.ErrNotExist.
// It refuses that of another lake, whose sweep would take this one's files for unused.
func OpenPostgres(ctx context.Context, url, root string) (*DB, error) {
	db, err := connectPostgres(ctx, url)
	if err != nil {
		return nil, err
	}
	owner, err := db.root(ctx)
	if err == nil && owner != root {
		err = fmt.Errorf("the database belongs to the lake in %s", owner)
	}
	if err == nil {
		err = db.admit(ctx, "the database")
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// CreatePostgres gives a database to the lake at root, unless it holds a lake. After a crash, setup may run again.
func CreatePostgres(ctx context.Context, url, root string, setup Setup) error {
	db, err := connectPostgres(ctx, url)
	if err != nil {
		return err
	}
	return errors.Join(db.changeTables(ctx, func() error {
		if _, err := db.root(ctx); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if _, err := db.ExecContext(ctx, `DROP TABLE IF EXISTS tarn_root; CREATE TABLE tarn_root (root TEXT NOT NULL)`); err != nil {
			return fmt.Errorf("database: %w", err)
		}
		if _, err := db.ExecContext(ctx, `INSERT INTO tarn_root VALUES (?)`, root); err != nil {
			return err
		}
		return db.fill(ctx, setup)
	}), db.Close())
}
