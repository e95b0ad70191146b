package jobs

import (
	"context"
	"time"

	"tarn/internal/lake"
)

// Duty is background work that any table may want. It never runs beside itself for one table, and after a failure it is
// asked again with back-off.
type Duty struct {
	Name string
	// Every is how often Wanted is asked.
	Every time.Duration
	// Heavy duties run one at a time, and seldom while ingestion is behind.
	Heavy bool
	// Wanted must be cheap. It is asked for every table, derived ones included.
	Wanted func(ctx context.Context, t *lake.Table, last Last, now time.Time) (bool, error)
	// Work runs under a lease, on a fresh state of the table. It must be safe to repeat.
	Work func(ctx context.Context, t *lake.Table, now time.Time) error
}

// Last is a duty's last success for a table, or zero if none is known.
type Last struct {
	// Snapshot is the state of the table that it started from.
	Snapshot int64
	Done     time.Time
}

// Behind reports whether the table has changed since.
func (l Last) Behind(t *lake.Table) bool { return l.Snapshot != t.SnapshotID }

// Add adds a duty, before Run.
func (s *Scheduler) Add(d Duty) { s.duties = append(s.duties, &duty{Duty: d}) }

// Names lists the kinds of work that the scheduler has.
func (s *Scheduler) Names() (names []string) {
	for _, d := range s.duties {
		names = append(names, d.Name)
	}
	return names
}
