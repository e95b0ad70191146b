package catalog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"tarn/internal/state"
	"tarn/internal/storage"
)

// trust is how long a state counts as current while the database knows no newer one. Only a commit whose process
// died before it could tell the database stays unseen for so long.
const trust = 10 * time.Second

const underscored = "tarn_"

var (
	errForeign    = errors.New("belongs to another lake or engine: choose another namespace")
	errUnreadable = fmt.Errorf("has no metadata in this lake, which is damaged, or it %w", errForeign)
)

// outside is Glue or a REST catalog. It decides every commit, but asking it takes many times as long as a query does.
// So whoever learns of a new state first notes it in the database, and a reader asks only if it is behind that note.
// The notes also tell a table that the catalog has lost from one that was dropped, whose files a sweep may take.
type outside struct {
	*remote
	lake   Lake
	tables sync.Map // name to *sighting
}

type sighting struct {
	sync.Mutex
	Pointer
	at time.Time
}

func newOutside(a *address, l Lake) *outside {
	return &outside{remote: &remote{address: a, io: l.IO}, lake: l}
}

func (c *outside) WritesMetadata() bool { return !c.isGlue() }

func (*outside) Previous(context.Context, string) (string, error) { return "", nil }

func (c *outside) Tables(ctx context.Context) ([]string, error) { return c.lake.DB.NotedTables(ctx) }

// identifier puts a word before a name such as _probe, since some catalogs take no underscore at the start.
func (c *outside) identifier(name string) table.Identifier {
	if strings.HasPrefix(name, "_") {
		name = underscored + name
	}
	return table.Identifier{c.namespace, name}
}

func (c *outside) lock(name string) *sighting {
	entry, _ := c.tables.LoadOrStore(name, &sighting{})
	s := entry.(*sighting)
	s.Lock()
	return s
}

func noteOf(metadata table.Metadata) state.TableNote {
	if metadata == nil {
		return state.TableNote{}
	}
	return state.TableNote{UUID: metadata.TableUUID().String(), Sequence: metadata.LastSequenceNumber()}
}

func (c *outside) Current(ctx context.Context, name string) (Pointer, error) {
	note, err := c.lake.DB.TableNote(ctx, name)
	if err != nil || note.Standing == state.TableGone {
		return Pointer{}, err
	}
	s := c.lock(name)
	defer s.Unlock()
	if seen := noteOf(s.Metadata); seen.UUID != note.UUID || seen.Sequence < note.Sequence || time.Since(s.at) > trust || note.Standing != state.TableLive {
		if err := c.ask(ctx, name, s); err != nil {
			return Pointer{}, err
		}
	}
	return s.Pointer, nil
}

func (c *outside) Refresh(ctx context.Context, name string) error {
	s := c.lock(name)
	defer s.Unlock()
	if err := c.ask(ctx, name, s); !errors.Is(err, errForeign) {
		return err
	}
	return nil // if the lake had such a table, Current fails
}

// load gives zero for a table that the catalog lacks.
func (c *outside) load(ctx context.Context, name string) (p Pointer, err error) {
	err = c.call(ctx, func(ctx context.Context, library client) error {
		switch t, err := library.LoadTable(ctx, c.identifier(name)); {
		case errors.Is(err, catalog.ErrNoSuchTable):
			return nil
		case errors.Is(err, fs.ErrNotExist):
			return fmt.Errorf("the table %s %w", name, errUnreadable)
		case err != nil:
			return err
		case strings.TrimSuffix(t.Location(), "/") != c.lake.Home(name):
			return fmt.Errorf("the table %s is in %s, and so %w", name, t.Location(), errForeign)
		default:
			p = Pointer{t.MetadataLocation(), t.Metadata()}
			return nil
		}
	})
	return p, err
}

func (c *outside) ask(ctx context.Context, name string, s *sighting) error {
	began := time.Now()
	before, err := c.lake.DB.TableNote(ctx, name)
	if err != nil {
		return err
	}
	p, err := c.load(ctx, name)
	if err != nil {
		s.at = time.Time{}
		return err
	}
	found := noteOf(p.Metadata)
	if p.Metadata != nil && (found.UUID != before.UUID || found.Sequence >= before.Sequence) {
		return c.see(ctx, name, s, p, began)
	}
	s.Pointer = Pointer{}
	if p.Metadata != nil {
		return failure{c.address, fmt.Errorf("it has gone back to commit %d of the table %s, which has had %d", found.Sequence, name, before.Sequence)}
	}
	after, err := c.lake.DB.TableNote(ctx, name)
	if err == nil && after.Standing == state.TableLive && before.Standing == state.TableLive && after.UUID == before.UUID {
		return failure{c.address, fmt.Errorf("it has lost the table %s: register its newest metadata file there again, or give it up with `tarn table drop %[1]s`", name)}
	}
	return err
}

// see notes a state before anybody can act on it.
func (c *outside) see(ctx context.Context, name string, s *sighting, p Pointer, at time.Time) error {
	found, seen := noteOf(p.Metadata), noteOf(s.Metadata)
	if found.UUID == seen.UUID && found.Sequence < seen.Sequence { // the answer to a commit came late
		return nil
	}
	if err := c.lake.DB.NoteTable(ctx, name, found); err != nil {
		s.at = time.Time{}
		return err
	}
	if s.at = at; found != seen || p.Location != s.Location {
		s.Pointer = p
	}
	return nil
}

// Commit sends the same request again while its outcome is unknown. Its requirements let at most one of them through.
func (c *outside) Commit(ctx context.Context, name string, requirements []table.Requirement, updates []table.Update) error {
	creates := slices.ContainsFunc(requirements, func(r table.Requirement) bool { return r.GetType() == table.AssertCreate().GetType() })
	if c.WritesMetadata() {
		updates = slices.DeleteFunc(slices.Clone(updates), func(u table.Update) bool {
			return u.Action() == table.UpdateAssignUUID || u.Action() == table.UpdateSetLocation
		})
	}
	return c.change(ctx, name, func(ctx context.Context, library client) (p Pointer, err error) {
		if !creates || !c.WritesMetadata() {
			p.Metadata, p.Location, err = library.CommitTable(ctx, c.identifier(name), requirements, updates)
			return p, err
		}
		// Every server numbers schemas and specs alike if it starts from an empty table, as the updates do.
		return pointerTo(library.CreateTable(ctx, c.identifier(name), iceberg.NewSchema(0, []iceberg.NestedField{}...),
			catalog.WithLocation(c.lake.Home(name)), catalog.WithStagedUpdates(updates...)))
	})
}

func (c *outside) Register(ctx context.Context, name, location, previous string) error {
	if previous != "" {
		return failure{c.address, fmt.Errorf("it cannot replace the table %s: %w", name, errors.ErrUnsupported)}
	}
	return c.change(ctx, name, func(ctx context.Context, library client) (Pointer, error) {
		return pointerTo(library.RegisterTable(ctx, c.identifier(name), location))
	})
}

func pointerTo(t *table.Table, err error) (Pointer, error) {
	if err != nil {
		return Pointer{}, err
	}
	return Pointer{t.MetadataLocation(), t.Metadata()}, nil
}

// change sends one request for a table at a time. A catalog should not need that, but SeaweedFS 4.18 can accept two
// rivals and keep one.
func (c *outside) change(ctx context.Context, name string, send func(context.Context, client) (Pointer, error)) error {
	turn, err := storage.Await(ctx, c.lake.Locks(), "locks/catalog/"+name)
	if err != nil {
		return err
	}
	defer turn.Release()
	var p Pointer
	began := time.Now()
	err = c.call(ctx, func(ctx context.Context, library client) (err error) {
		p, err = send(ctx, library)
		return err
	})
	s := c.lock(name)
	defer s.Unlock()
	if err == nil {
		return c.see(ctx, name, s, p, began)
	}
	if unknown := c.ask(ctx, name, s); unknown != nil {
		return unknown
	}
	return err
}

func (c *outside) Drop(ctx context.Context, name string) error {
	note, err := c.lake.DB.TableNote(ctx, name)
	if err != nil {
		return err
	}
	p, err := c.load(ctx, name)
	if err != nil && !errors.Is(err, errForeign) {
		return err
	}
	// A table with other files is not this lake's to drop, but one whose metadata is gone may well be.
	present := p.Metadata != nil || errors.Is(err, errUnreadable)
	if err := c.lake.DB.SetStanding(ctx, name, note.UUID, state.TableLeaving); err != nil {
		return err
	}
	if present {
		err := c.call(ctx, func(ctx context.Context, library client) error { return library.DropTable(ctx, c.identifier(name)) })
		if err != nil && !errors.Is(err, catalog.ErrNoSuchTable) {
			return err
		}
	}
	c.tables.Delete(name)
	return c.lake.DB.SetStanding(ctx, name, note.UUID, state.TableGone)
}
