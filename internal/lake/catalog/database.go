package catalog

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	sqlcatalog "github.com/apache/iceberg-go/catalog/sql"
	"github.com/apache/iceberg-go/table"

	"tarn/internal/state"
)

// ownName names both the SQL catalog and the default namespace.
const ownName = "tarn"

var dialects = map[state.Kind]sqlcatalog.SupportedDialect{state.SQLite: sqlcatalog.SQLite, state.PostgreSQL: sqlcatalog.Postgres}

// inDatabase is Iceberg's SQL catalog. It reads the catalog's table itself, since the library would parse the metadata on every call.
type inDatabase struct {
	db      *state.DB
	library func() (*sqlcatalog.Catalog, error)
}

func newInDatabase(l Lake) *inDatabase {
	return &inDatabase{l.DB, sync.OnceValues(func() (*sqlcatalog.Catalog, error) {
		properties := iceberg.Properties{"init_catalog_tables": "false"}
		maps.Copy(properties, l.IO)
		return sqlcatalog.NewCatalog(ownName, l.DB.DB, dialects[l.DB.Kind], properties)
	})}
}

func createInDatabase(ctx context.Context, db *state.DB) error {
	c, err := sqlcatalog.NewCatalog(ownName, db.DB, dialects[db.Kind], nil)
	if err != nil {
		return err
	}
	if err := c.CreateNamespace(ctx, []string{ownName}, nil); !errors.Is(err, catalog.ErrNamespaceAlreadyExists) {
		return err
	}
	return nil
}

func (*inDatabase) WritesMetadata() bool                  { return false }
func (*inDatabase) Refresh(context.Context, string) error { return nil }
func (*inDatabase) Check(context.Context) error           { return nil }

func (c *inDatabase) Tables(ctx context.Context) ([]string, error) {
	locations, err := Locations(ctx, c.db)
	return slices.Collect(maps.Keys(locations)), err
}

// Locations has the metadata file of each table in the SQL catalog, as a database or a snapshot of one sees it.
func Locations(ctx context.Context, db state.Querier) (map[string]string, error) {
	return state.ScanMap[string](ctx, db, `SELECT table_name, metadata_location FROM iceberg_tables WHERE catalog_name = ? AND table_namespace = ?`, ownName, ownName)
}

func (c *inDatabase) Current(ctx context.Context, name string) (p Pointer, err error) {
	err = c.db.QueryRowContext(ctx, `SELECT metadata_location FROM iceberg_tables
		WHERE catalog_name = ? AND table_namespace = ? AND table_name = ?`, ownName, ownName, name).Scan(&p.Location)
	if errors.Is(err, sql.ErrNoRows) {
		return p, nil
	}
	return p, err
}

func (c *inDatabase) Previous(ctx context.Context, name string) (location string, err error) {
	err = c.db.QueryRowContext(ctx, `SELECT coalesce(max(previous_metadata_location), '') FROM iceberg_tables
		WHERE catalog_name = ? AND table_namespace = ? AND table_name = ?`, ownName, ownName, name).Scan(&location)
	return location, err
}

func (c *inDatabase) Commit(ctx context.Context, name string, requirements []table.Requirement, updates []table.Update) error {
	library, err := c.library()
	if err == nil {
		_, _, err = library.CommitTable(ctx, table.Identifier{ownName, name}, requirements, updates)
	}
	return err
}

// Register is what the library's SQL catalog lacks.
func (c *inDatabase) Register(ctx context.Context, name, location, previous string) error {
	statement, last := `UPDATE iceberg_tables SET metadata_location = ?, previous_metadata_location = NULL
		WHERE catalog_name = ? AND table_namespace = ? AND table_name = ? AND metadata_location = ?`, previous
	if previous == "" {
		statement, last = `INSERT INTO iceberg_tables (metadata_location, catalog_name, table_namespace, table_name, iceberg_type)
			VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`, sqlcatalog.TableType
	}
	result, err := c.db.ExecContext(ctx, statement, location, ownName, ownName, name, last)
	if err != nil {
		return err
	}
	if changed, err := result.RowsAffected(); err != nil || changed == 1 {
		return err
	}
	return fmt.Errorf("%w: the table %s has changed", table.ErrCommitFailed, name)
}

func (c *inDatabase) Drop(ctx context.Context, name string) error {
	library, err := c.library()
	if err != nil {
		return err
	}
	return library.DropTable(ctx, table.Identifier{ownName, name})
}
