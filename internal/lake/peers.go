package lake

import (
	"context"
	"time"

	"tarn/internal/schema"
	"tarn/internal/state"
	"tarn/internal/storage"
)

// peers is how the processes of a lake wait for each other: through its folder with SQLite, and else through PostgreSQL.
// state.Presence describes the methods.
type peers interface {
	storage.Locks
	Lease() (release func())
	AwaitLeases(ctx context.Context) (passedOver bool, err error)
	Fence(ctx context.Context, prefix string) error
	Close()
}

func (l *Lake) peers() peers {
	l.peersOnce.Do(func() {
		if l.others = (folderPeers{storage.FileLocks{Folder: l.disk}, l.disk}); l.Shared() {
			l.others = state.NewPresence(l.db)
		}
	})
	return l.others
}

// Shared reports whether other machines may work on the lake.
func (l *Lake) Shared() bool { return l.db != nil && l.db.Kind == state.PostgreSQL }

// Locks exclude all processes of the lake, on whatever machine.
func (l *Lake) Locks() storage.Locks { return l.peers() }

// AwaitLeases returns once all leases that began before it, in any process, have ended or can commit no more. The caller
// must hold none. It calls slow, once, if that takes more than a moment.
func (l *Lake) AwaitLeases(ctx context.Context, slow func()) error {
	defer time.AfterFunc(3*time.Second, slow).Stop()
	passedOver, err := l.peers().AwaitLeases(ctx)
	if err != nil || !passedOver {
		return err
	}
	names, err := l.Tables(ctx)
	for i := 0; err == nil && i < len(names); i++ {
		err = l.TakeOver(ctx, names[i])
	}
	return err
}

// TakeOver voids a commit that a frozen process has planned and not made. That will plan again, and find what it has lost.
func (l *Lake) TakeOver(ctx context.Context, name string) error {
	_, err := l.Commit(ctx, name, func(t *Table) (*Change, error) {
		if t == nil {
			return nil, nil
		}
		return &Change{Action: "take over"}, nil
	})
	return err
}

// fence refuses a commit whose process has lost a lease, or a turn of the table or its owner.
func (l *Lake) fence(ctx context.Context, table string) error {
	if owner, ok := schema.Owner(table); ok {
		table = owner
	}
	return l.peers().Fence(ctx, turnsOf(table))
}
