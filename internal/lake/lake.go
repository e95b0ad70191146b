// Package lake keeps Iceberg tables of sorted Parquet: their files, the one commit loop and the one read path.
package lake

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"tarn/internal/lake/catalog"
	"tarn/internal/privacy"
	"tarn/internal/schema"
	"tarn/internal/state"
	"tarn/internal/storage"
)

const tablesDir = "tables"

// Lake is a folder of tables. It is safe for concurrent use, also beside other processes.
type Lake struct {
	disk   *storage.Disk
	store  storage.Store
	remote *remote   // nil unless the store is in S3
	db     *state.DB // nil while the folder holds no lake
	hot    *Hot      // nil unless KeepHot was called

	services Services
	journey

	policy     *privacy.Policy
	policyOnce sync.Once
	others     peers
	peersOnce  sync.Once

	catalog catalog.Catalog // nil like db
	cache   sync.Map        // table name to the *Table last read
	reads   sync.Map        // table name to a *sync.Mutex, so that a new state is read once
	commits sync.Map        // table name to a *sync.Mutex, so that this process does not race itself
	// before is set if this process has made the lake.
	before vacancy
}

// Close closes the database.
func (l *Lake) Close() error {
	openLakes.Delete(l.key())
	l.remote.close()
	if l.db == nil {
		return nil
	}
	l.peers().Close()
	defer l.leave()
	return l.db.Close()
}

// Store holds the tables' files.
func (l *Lake) Store() storage.Store { return l.store }

// DB is the lake's database, or nil if the folder holds no lake.
func (l *Lake) DB() *state.DB { return l.db }

// Path is the path of a file in the lake's folder. For one of the Store, see Where.
func (l *Lake) Path(name string) string { return l.disk.Path(name) }

// Local holds the files that stay on this machine, such as the stream.
func (l *Lake) Local() storage.Local { return l.disk }

// TablesDir is the local folder of all tables' files, or of their copies.
func (l *Lake) TablesDir() string { return l.disk.Path(l.engineDir()) }

// ScratchDir is the folder for temporary files.
func (l *Lake) ScratchDir() string { return l.disk.Path(storage.ScratchDir) }

// Lease keeps the files of every table read from now on, and all new files, until release is called.
func (l *Lake) Lease() (release func()) {
	if l.db == nil {
		return func() {}
	}
	unlock, end := l.peers().Lease(), l.db.Lease()
	return func() {
		end()
		unlock()
	}
}

// Privacy has the lake's secret and its suppression list.
func (l *Lake) Privacy() *privacy.Policy {
	l.policyOnce.Do(func() { l.policy = privacy.New(l.db) })
	return l.policy
}

// Tables lists the names of all tables, companions included, in order.
func (l *Lake) Tables(ctx context.Context) (names []string, err error) {
	if l.db == nil {
		return nil, nil
	}
	names, err = l.catalog.Tables(ctx)
	slices.Sort(names)
	return names, err
}

// Table is the current state of a table. For an unknown one the error is a *schema.NotFoundError.
func (l *Lake) Table(ctx context.Context, name string) (*Table, error) {
	t, err := l.Find(ctx, name)
	if t != nil || err != nil {
		return t, err
	}
	known, err := l.Tables(ctx)
	if err != nil {
		return nil, err
	}
	if known = slices.DeleteFunc(known, schema.IsProbe); len(known) == 0 {
		return nil, fmt.Errorf("%w: the lake in %s has no tables; `tarn load` makes one", schema.NotFound("table", name, nil), l.Root())
	}
	return nil, schema.NotFound("table", name, known)
}

// Find is like Table, but gives nil for an unknown table. An unchanged table costs one look-up in the database.
func (l *Lake) Find(ctx context.Context, name string) (*Table, error) {
	if l.db == nil {
		return nil, nil
	}
	name = strings.ToLower(name)
	if t, unread, err := l.lookUp(ctx, name); unread.Location == "" {
		return t, err
	}
	// Readers side by side would each hold all of the table's entries.
	turn, _ := l.reads.LoadOrStore(name, &sync.Mutex{})
	turn.(*sync.Mutex).Lock()
	defer turn.(*sync.Mutex).Unlock()
	previous, unread, err := l.lookUp(ctx, name)
	if unread.Location == "" {
		return previous, err
	}
	l.fetchMetadata(ctx, name, unread)
	t, err := l.readTable(name, unread, previous)
	if err != nil {
		return nil, fmt.Errorf("read the table %s: %w", name, err)
	}
	l.cache.Store(name, t)
	return t, nil
}

// lookUp gives the state of a table that was read last and, if there is a newer one, the catalog's pointer to that.
func (l *Lake) lookUp(ctx context.Context, name string) (last *Table, unread catalog.Pointer, err error) {
	if unread, err = l.catalog.Current(ctx, name); err != nil {
		return nil, catalog.Pointer{}, fmt.Errorf("look up the table %s: %w", name, err)
	} else if unread.Location == "" {
		return nil, unread, nil
	}
	cached, _ := l.cache.Load(name)
	if last, _ = cached.(*Table); last != nil && last.pointer == unread {
		return last, catalog.Pointer{}, nil
	}
	return last, unread, nil
}
