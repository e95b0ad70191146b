package state

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	beatInterval = time.Second
	// Silence is how long a process may be out of touch with PostgreSQL before it loses its locks and is waited for no more.
	Silence = 15 * time.Second
	// beatTimeout keeps one connection that hangs from using that time up.
	beatTimeout = Silence / 3
	// deadFor is how long the row of a killed process stays.
	deadFor = 24 * time.Hour

	// clock is PostgreSQL's, in Unix milliseconds, so that the machines' own need not agree.
	clock          = `(extract(epoch FROM clock_timestamp()) * 1000)::BIGINT`
	currentBarrier = `coalesce((SELECT number FROM tarn_epochs WHERE name = 'barrier'), 0)`
)

// ErrOverdue refuses the work of a process that others have stopped waiting for.
var ErrOverdue = errors.New("this process was out of touch with the database for too long, and others have gone on without it: run it again")

// Presence is how a process shows other machines that it lives, in PostgreSQL. Its locks and leases last while it does.
//
// A lease costs no statement. It notes the last barrier that its process has heard of, and each beat reports the
// lowest such number.
type Presence struct {
	db      *DB
	beating sync.Mutex
	stop    context.CancelFunc // nil before the first use
	stopped sync.WaitGroup

	mu sync.Mutex
	// id is empty without a row. A process whose row was removed comes back under another.
	id      string
	barrier int64
	leases  map[*lease]bool
	// locks has false for those that are being taken. Tokens count up after a random word.
	locks  map[*lock]bool
	word   string
	tokens int64
}

type lease struct {
	process string
	barrier int64
}

// NewPresence does nothing until the first lock or lease.
func NewPresence(db *DB) *Presence {
	return &Presence{db: db, leases: map[*lease]bool{}, locks: map[*lock]bool{}, word: rand.Text()}
}

func (p *Presence) locked(do func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	do()
}

// join returns the process's id.
func (p *Presence) join(ctx context.Context) (id string, err error) {
	if p.locked(func() { id = p.id }); id == "" {
		err = p.beat(ctx)
		p.locked(func() { id = p.id })
	}
	return id, err
}

func (p *Presence) keepBeating(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(beatInterval):
		}
		if p.beat(ctx) == nil { // whoever needs the database reports that it is gone
			p.dropStrays(ctx)
		}
	}
}

func (p *Presence) beat(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), beatTimeout)
	defer cancel()
	p.beating.Lock()
	defer p.beating.Unlock()
	if p.stop == nil {
		var life context.Context
		life, p.stop = context.WithCancel(context.WithoutCancel(ctx))
		p.stopped.Go(func() { p.keepBeating(life) })
	}
	for {
		var id string
		var known, lowest, barrier int64
		p.locked(func() {
			id, known, lowest = p.id, p.barrier, p.barrier
			for l := range p.leases {
				lowest = min(lowest, l.barrier)
			}
		})
		err := p.db.QueryRowContext(ctx, `UPDATE tarn_processes SET seen_at = `+clock+`, barrier = ? WHERE id = ? RETURNING `+currentBarrier, lowest, id).Scan(&barrier)
		if errors.Is(err, sql.ErrNoRows) {
			id = rand.Text()
			err = p.db.QueryRowContext(ctx, `WITH dead AS (DELETE FROM tarn_processes WHERE seen_at < `+clock+` - ?)
				INSERT INTO tarn_processes VALUES (?, `+clock+`, `+currentBarrier+`) RETURNING barrier`, deadFor.Milliseconds(), id).Scan(&barrier)
			known = barrier
		}
		if err != nil {
			return fmt.Errorf("database: %w", err)
		}
		if p.locked(func() { p.id, p.barrier = id, barrier }); barrier == known {
			return nil
		}
	}
}

// Lease is waited for by every AwaitLeases that begins before its release.
func (p *Presence) Lease() (release func()) {
	_, _ = p.join(context.Background()) // a lease without a process fails the Fence
	l := &lease{}
	p.locked(func() { l.process, l.barrier, p.leases[l] = p.id, p.barrier, true })
	return func() { p.locked(func() { delete(p.leases, l) }) }
}

// AwaitLeases returns once all leases that began before it have ended, or their processes are silent. It reports whether
// any were. Those fail their next Fence.
func (p *Presence) AwaitLeases(ctx context.Context) (passedOver bool, err error) {
	barrier, err := p.db.nextEpoch(ctx, "barrier", 0)
	for err == nil {
		if err := p.beat(ctx); err != nil {
			return passedOver, err
		}
		var silent, waiting int
		err = p.db.QueryRowContext(ctx, `WITH silent AS (DELETE FROM tarn_processes WHERE barrier < ? AND seen_at < `+clock+` - ? RETURNING id)
			SELECT (SELECT count(*) FROM silent), count(*) FROM tarn_processes WHERE barrier < ?`, barrier, Silence.Milliseconds(), barrier).Scan(&silent, &waiting)
		if passedOver = passedOver || silent > 0; waiting == 0 {
			break
		}
		select {
		case <-ctx.Done():
			err = ctx.Err()
		case <-time.After(beatInterval / 20):
		}
	}
	return passedOver, err
}

// nextEpoch counts something that began some time ago, and returns its number.
func (db *DB) nextEpoch(ctx context.Context, name string, ago time.Duration) (number int64, err error) {
	err = db.QueryRowContext(ctx, `INSERT INTO tarn_epochs VALUES (?, 1, `+clock+` - ?) ON CONFLICT (name) DO UPDATE
		SET number = tarn_epochs.number + 1, began_at = greatest(tarn_epochs.began_at, excluded.began_at) RETURNING number`, name, ago.Milliseconds()).Scan(&number)
	return number, err
}

// Close frees all locks, and ends all leases.
func (p *Presence) Close() {
	p.beating.Lock()
	stop := p.stop
	p.beating.Unlock()
	if stop == nil {
		return
	}
	stop()
	p.stopped.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), beatInterval)
	defer cancel()
	var id string
	p.locked(func() { id = p.id })
	_, _ = p.db.ExecContext(ctx, `DELETE FROM tarn_processes WHERE id = ?`, id) // else its silence tells
}
