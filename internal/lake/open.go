package lake

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	sqlcatalog "github.com/apache/iceberg-go/catalog/sql"

	"tarn/internal/state"
	"tarn/internal/storage"
)

const (
	databaseName = "tarn.db"
	// postgresMark is an empty folder in a lake whose database is elsewhere. Opened with a new database, a lake would
	// seem to have no tables, and a sweep would remove their files.
	postgresMark = "database-in-postgresql"
)

var dialects = map[state.Kind]sqlcatalog.SupportedDialect{state.SQLite: sqlcatalog.SQLite, state.PostgreSQL: sqlcatalog.Postgres}

// Services are the outside systems that hold parts of a lake. The zero value keeps all in its folder.
type Services struct {
	// Storage is the s3:// URL of the tables and the archive.
	Storage string        `yaml:"storage"`
	Cache   CacheSettings `yaml:"cache"`
	// Database is the URL of a PostgreSQL database. It may hold a password.
	Database string `yaml:"database"`
	// Streams are the URLs of Kafka topics and Kinesis streams, the preferred one first. They may hold passwords.
	Streams []string `yaml:"streams"`
}

// An Option changes how a lake is opened.
type Option func(*Lake)

// With has a lake use outside systems.
func With(services Services) Option { return func(l *Lake) { l.services = services } }

// Open opens the lake in dir. Where there is none it makes nothing, and the result has no tables.
func Open(ctx context.Context, dir string, options ...Option) (*Lake, error) {
	disk, err := storage.NewDisk(dir)
	if err != nil {
		return nil, err
	}
	l := &Lake{disk: disk, store: disk}
	for _, apply := range options {
		apply(l)
	}
	if err := l.connectStorage(ctx); err != nil {
		return nil, err
	}
	if l.db, err = l.openDatabase(ctx); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err := l.pair(ctx); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	l.catalog = sync.OnceValues(func() (catalog.Catalog, error) {
		if l.db == nil {
			return nil, fmt.Errorf("there is no lake in %s", disk.Path(""))
		}
		return sqlcatalog.NewCatalog(catalogName, l.db.DB, dialects[l.db.Kind],
			iceberg.Properties{"init_catalog_tables": "false", lakeProperty: l.register()})
	})
	return l, nil
}

func (l *Lake) openDatabase(ctx context.Context) (*state.DB, error) {
	has := func(name string) bool {
		_, err := os.Stat(l.Path(name))
		return err == nil
	}
	marked := has(postgresMark)
	switch {
	case l.services.Database == "" && marked:
		return nil, errors.New("its database is in PostgreSQL: set database in tarn.yaml")
	case l.services.Database == "":
		return state.Open(ctx, l.Path(databaseName))
	case has(databaseName):
		return nil, errors.New("it has a database of its own: remove database from tarn.yaml, or choose another --lake")
	}
	db, err := state.OpenPostgres(ctx, l.services.Database, l.Root())
	if errors.Is(err, fs.ErrNotExist) && marked {
		return nil, errors.New("database names one that does not hold this lake")
	}
	return db, err
}

// Create opens the lake in dir, and makes it first if there is none.
func Create(ctx context.Context, dir string, options ...Option) (*Lake, error) {
	l, err := Open(ctx, dir, options...)
	if err != nil {
		return nil, err
	}
	if l.db != nil {
		if l.db.Kind == state.PostgreSQL {
			err = l.disk.MakeDir(postgresMark)
		}
		return l, errors.Join(err, l.disk.MakeDir(storage.ScratchDir))
	}
	if err := l.checkEmpty(ctx); err != nil {
		return nil, err
	}
	if err := l.disk.MakeDir(l.engineDir()); err != nil {
		return nil, fmt.Errorf("make the lake: %w", err)
	}
	addCatalog := func(db *state.DB) error {
		if err := l.adoptStorage(ctx, db); err != nil {
			return err
		}
		c, err := sqlcatalog.NewCatalog(catalogName, db.DB, dialects[db.Kind], nil)
		if err != nil {
			return err
		}
		if err := c.CreateNamespace(ctx, []string{namespace}, nil); !errors.Is(err, catalog.ErrNamespaceAlreadyExists) {
			return err
		}
		return nil
	}
	if l.services.Database == "" {
		err = state.Create(ctx, l.Path(databaseName), addCatalog)
	} else {
		err = state.CreatePostgres(ctx, l.services.Database, l.Root(), addCatalog)
	}
	if err != nil {
		return nil, err
	}
	return Create(ctx, dir, options...) // making the scratch folder syncs the database's name too
}

// Services are those that the lake was opened with.
func (l *Lake) Services() Services { return l.services }
