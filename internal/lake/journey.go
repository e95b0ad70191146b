package lake

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"tarn/internal/state"
)

const (
	// MovingMark is a file in a folder whose lake has been set aside, and has not yet arrived in its new place.
	MovingMark = "moving"
	// Every process that has the lake open shares a lock on this file.
	openLock = "locks/open"
)

// Bindings are the files that tie a folder to its database and its storage.
var Bindings = []string{databaseName, databaseName + "-wal", databaseName + "-shm", postgresMark, pairingMark, cacheDir}

var errMoving = errors.New("it is being moved: wait for `tarn move`, or run that again if it was stopped")

// Arriving opens or makes a lake as the copy of another, which origin names. Nobody else can open it until it has
// arrived, and any other lake is refused.
func Arriving(origin string) Option { return func(l *Lake) { l.origin = origin } }

// Inheriting lets a new lake take over another's storage, if it is set to the same.
func Inheriting(from *Lake) Option { return func(l *Lake) { l.predecessor = from } }

// Leaving opens a lake even if it has left its storage to the lake in dir, so that the move can end.
func Leaving(dir string) Option { return func(l *Lake) { l.leavingFor = dir } }

// Fetched opens a backup on S3 with a copy of its database. The caller only reads it.
func Fetched() Option { return func(l *Lake) { l.fetched = true } }

// journey holds those options.
type journey struct {
	origin, leavingFor string
	predecessor        *Lake
	fetched            bool
	presence           *flock.Flock
}

// inheritedID is the id in the storage that the lake takes over, or empty.
func (l *Lake) inheritedID() string {
	if l.predecessor == nil || !l.Remote() || l.predecessor.Root() != l.Root() {
		return ""
	}
	return l.predecessor.remote.lakeID
}

// admit lets a process in, unless the lake is on its way.
func (l *Lake) admit(ctx context.Context) error {
	if l.db != nil {
		l.presence = flock.New(l.Path(openLock), flock.SetPermissions(0o644))
		_ = os.MkdirAll(filepath.Dir(l.presence.Path()), 0o755)
		// Where the folder cannot be written to, no move can begin either.
		if shared, err := l.presence.TryRLock(); err == nil && !shared {
			return errMoving
		}
		if _, err := os.Stat(l.Path(databaseName)); err != nil && l.db.Kind == state.SQLite {
			return errors.New("the command that was making it has failed, and removed it: try again")
		}
	}
	if _, err := os.Stat(l.Path(MovingMark)); err == nil && l.origin == "" {
		return errMoving
	}
	if l.db == nil {
		return nil
	}
	switch j, err := l.db.Journey(ctx); {
	case err != nil:
		return err
	case j.Stage == state.Left && j.Other != l.leavingFor:
		return fmt.Errorf("it has been moved to %s, which has its storage now", j.Other)
	case j.Stage == state.Underway && j.Other != l.origin:
		return fmt.Errorf("it is an unfinished copy of %s: repeat the command that was making it", j.Other)
	case l.origin != "" && j.Other != l.origin:
		return ErrTaken
	}
	return nil
}

func (l *Lake) leave() {
	if l.presence != nil {
		_ = l.presence.Close() // it holds no data
	}
}

// setOut is part of making a new database.
func (l *Lake) setOut(ctx context.Context, db *state.DB) error {
	if l.origin != "" {
		return db.SetJourney(ctx, state.Journey{Other: l.origin, Stage: state.Underway})
	}
	return db.SetSettled(ctx, l.Root())
}

// ErrTaken refuses a place for a copy.
var ErrTaken = errors.New("it holds a lake already")

// Occupy keeps all other processes of this folder out until the lake is closed. It fails if there is one.
func (l *Lake) Occupy() error {
	if alone, err := l.presence.TryLock(); err != nil || alone {
		return nil //nolint:nilerr // nobody writes to a folder that cannot be written to
	}
	return errors.New("another tarn is using it: stop its servers, and wait for its commands to end")
}
