package lake

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/apache/iceberg-go"

	engines "tarn/internal/engine/remote"
	"tarn/internal/lake/catalog"
	"tarn/internal/state"
	"tarn/internal/storage"
)

const (
	databaseName = "tarn.db"
	// postgresMark is an empty folder in a lake whose database is elsewhere. Opened with a new database, a lake would
	// seem to have no tables, and a sweep would remove their files.
	postgresMark = "database-in-postgresql"
)

// Services are the outside systems that hold parts of a lake. The zero value keeps all in its folder. Their URLs may hold secrets.
type Services struct {
	Storage  string        `yaml:"storage" help:"The s3:// URL of the tables and the archive. The default is the lake's folder."`
	Cache    CacheSettings `yaml:"cache"`
	Database string        `yaml:"database" help:"The URL of a PostgreSQL database. The default is SQLite, in the lake's folder."`
	Catalog  string        `yaml:"catalog" help:"The URL of Glue or an Iceberg REST catalog. The default is the database."`
	Streams  []string      `yaml:"streams" help:"The URLs of Kafka topics and Kinesis streams, the preferred one first. The default is a stream on disk."`
	// Engines read the tables from other machines.
	Engines engines.Settings `yaml:"engines"`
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
	if err = l.admit(ctx); err == nil {
		err = l.pair(ctx)
	}
	if err == nil && l.db != nil {
		l.catalog, err = catalog.Open(ctx, l.services.Catalog, l.forCatalog(l.db))
	}
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *Lake) forCatalog(db *state.DB) catalog.Lake {
	return catalog.Lake{DB: db, IO: iceberg.Properties{lakeProperty: l.register()}, Locks: l.Locks, Home: l.tableLocation}
}

// Reserve refuses a storage or a catalog that a new lake cannot have, and makes the catalog's namespace.
func (l *Lake) Reserve(ctx context.Context) error {
	if err := l.checkEmpty(ctx); err != nil {
		return err
	}
	return catalog.Reserve(ctx, l.services.Catalog, l.forCatalog(nil))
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
	before := vacancyOf(dir)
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
	defer l.Close()
	if err := l.Reserve(ctx); err != nil {
		return nil, err
	}
	if err := l.disk.MakeDir(l.engineDir()); err != nil {
		return nil, fmt.Errorf("make the lake: %w", err)
	}
	setup := func(db *state.DB) error {
		return errors.Join(l.adoptStorage(ctx, db), l.setOut(ctx, db), catalog.Create(ctx, l.services.Catalog, l.forCatalog(db)))
	}
	if l.services.Database == "" {
		err = state.Create(ctx, l.Path(databaseName), setup)
	} else {
		err = state.CreatePostgres(ctx, l.services.Database, l.Root(), setup)
	}
	if err != nil {
		return nil, err
	}
	return Create(ctx, dir, append(slices.Clip(options), func(l *Lake) { l.before = before })...) // making the scratch folder syncs the database's name too
}

// Services are those that the lake was opened with.
func (l *Lake) Services() Services { return l.services }

// CheckCatalog refuses an outside catalog that is set wrongly, but not one that is down.
func (l *Lake) CheckCatalog(ctx context.Context) error { return l.catalog.Check(ctx) }
