// Package catalog says which metadata is each table's current one: in the lake's database, in Glue, or in an
// Iceberg REST catalog. No catalog here ever plans a commit again; that is the commit loop's work.
package catalog

import (
	"context"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"tarn/internal/state"
	"tarn/internal/storage"
)

// Catalog is safe for concurrent use, also beside other processes.
type Catalog interface {
	// Tables lists the lake's tables.
	Tables(ctx context.Context) ([]string, error)
	// Current shows every commit that has returned, or that anybody has seen. It is zero for an unknown table.
	Current(ctx context.Context, name string) (Pointer, error)
	// Previous is the location of the state before the current one, if the catalog can go back to that.
	Previous(ctx context.Context, name string) (string, error)
	// Refresh makes Current show the commits of processes that died before they could tell, too.
	Refresh(ctx context.Context, name string) error
	// Commit applies the updates if the requirements hold. After an error, Current says whether it did.
	Commit(ctx context.Context, name string, requirements []table.Requirement, updates []table.Update) error
	// Register makes a table of a metadata file. It replaces one only if that is still at the location previous.
	Register(ctx context.Context, name, location, previous string) error
	// Drop removes no files.
	Drop(ctx context.Context, name string) error
	// WritesMetadata reports whether a server makes the metadata files. It cannot Register.
	WritesMetadata() bool
	// Check refuses a catalog that is set wrongly. One that is only down passes.
	Check(ctx context.Context) error
}

// Pointer is one state of a table.
type Pointer struct {
	Location string
	// Metadata is nil unless the catalog gave it. It is the same value for as long as the state is the same.
	Metadata table.Metadata
}

// Lake is what a catalog needs of its lake.
type Lake struct {
	DB *state.DB
	// IO leads the library to the lake's files.
	IO iceberg.Properties
	// Locks are asked for only when a table changes.
	Locks func() storage.Locks
	// Home is the location of a table's folder.
	Home func(table string) string
}

// Open gives the catalog of a setting, and refuses any but the lake's own. It asks an outside catalog nothing
// unless its address has changed.
func Open(ctx context.Context, setting string, l Lake) (Catalog, error) {
	address, err := parseAddress(setting)
	if err != nil {
		return nil, err
	}
	recorded, err := l.DB.Catalog(ctx)
	switch {
	case err != nil:
		return nil, err
	case address == nil && recorded == "":
		return newInDatabase(l), nil
	case address == nil:
		return nil, mismatch("is " + recorded + ": set catalog in tarn.yaml")
	case recorded == "":
		return nil, mismatch("is in its database: remove catalog from tarn.yaml, or run `tarn move`")
	}
	c := newOutside(address, l)
	if address.String() != recorded {
		err = c.readdress(ctx, recorded)
	}
	return c, err
}

// Create gives a new database the catalog of a setting, which Reserve has passed. It may be repeated.
func Create(ctx context.Context, setting string, l Lake) error {
	address, err := parseAddress(setting)
	if err != nil {
		return err
	}
	if address == nil {
		return createInDatabase(ctx, l.DB)
	}
	return l.DB.SetCatalog(ctx, address.String())
}

// Reserve makes an outside catalog's namespace, and refuses one that another lake has. It needs no database.
func Reserve(ctx context.Context, setting string, l Lake) error {
	address, err := parseAddress(setting)
	if address == nil {
		return err
	}
	return newOutside(address, l).takeNamespace(ctx)
}

type mismatch string

func (m mismatch) Error() string { return "its catalog " + string(m) }
