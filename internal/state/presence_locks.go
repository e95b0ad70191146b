package state

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"tarn/internal/storage"
)

// heard is the condition for a process that lives. It takes Silence in milliseconds.
const heard = `seen_at >= ` + clock + ` - ?`

type lock struct {
	presence    *Presence
	name, token string
}

// Take implements storage.Locks.
func (p *Presence) Take(ctx context.Context, name string) (storage.Lock, error) {
	id, err := p.join(ctx)
	if err != nil {
		return nil, err
	}
	l := &lock{p, name, rand.Text()}
	// A statement that was given up could take the lock after its release, so only a database that hangs cuts it short.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), beatTimeout)
	defer cancel()
	// The holder must have been dead when the statement began. One that took the lock since is not among the rows it sees.
	taken, err := scanAll(ctx, p.db, scanText, `INSERT INTO tarn_locks VALUES (?, ?, ?)
		ON CONFLICT (name) DO UPDATE SET process = excluded.process, token = excluded.token
		WHERE tarn_locks.token = (SELECT token FROM tarn_locks WHERE name = ? AND process NOT IN (SELECT id FROM tarn_processes WHERE `+heard+`))
		RETURNING name`, name, id, l.token, name, Silence.Milliseconds())
	switch {
	case err != nil:
		p.locked(func() { p.unreleased = append(p.unreleased, l.token) })
		return nil, fmt.Errorf("lock %s: %w", name, err)
	case len(taken) == 0:
		return nil, fmt.Errorf("lock %s: %w", name, storage.ErrLocked)
	}
	p.locked(func() { p.locks[l] = true })
	return l, nil
}

// Taken implements storage.Locks.
func (p *Presence) Taken(ctx context.Context, name string) bool {
	ctx, cancel := context.WithTimeout(ctx, beatTimeout)
	defer cancel()
	held, _ := scanAll(ctx, p.db, scanText, `SELECT name FROM tarn_locks JOIN tarn_processes ON id = process WHERE name = ? AND `+heard, name, Silence.Milliseconds())
	return len(held) > 0
}

func (l *lock) Check(ctx context.Context) error { return l.presence.check(ctx, []*lock{l}, nil) }

func (l *lock) Release() {
	p := l.presence
	p.locked(func() { delete(p.locks, l) })
	p.release(context.Background(), l.token)
}

// release leaves what fails to the next beat, or a process that lives on would hold the lock for ever.
func (p *Presence) release(ctx context.Context, tokens ...string) {
	ctx, cancel := context.WithTimeout(ctx, beatTimeout)
	defer cancel()
	if _, err := p.db.ExecContext(ctx, `DELETE FROM tarn_locks WHERE token = ANY (?)`, tokens); err != nil {
		p.locked(func() { p.unreleased = append(p.unreleased, tokens...) })
	}
}

func (p *Presence) releaseAgain(ctx context.Context) {
	var tokens []string
	if p.locked(func() { tokens, p.unreleased = p.unreleased, nil }); len(tokens) > 0 {
		p.release(ctx, tokens...)
	}
}

// Fence fails if the process has lost a lock whose name has the prefix, or if AwaitLeases has passed over one of its leases.
func (p *Presence) Fence(ctx context.Context, prefix string) error {
	var locks []*lock
	var leases []*lease
	p.locked(func() {
		for l := range p.locks {
			if strings.HasPrefix(l.name, prefix) {
				locks = append(locks, l)
			}
		}
		for l := range p.leases {
			leases = append(leases, l)
		}
	})
	return p.check(ctx, locks, leases)
}

func (p *Presence) check(ctx context.Context, locks []*lock, leases []*lease) error {
	var tokens, processes []string
	for _, l := range locks {
		tokens = append(tokens, l.token)
	}
	for _, l := range leases {
		processes = append(processes, l.process)
	}
	standing, err := scanAll(ctx, p.db, scanText, `SELECT token FROM tarn_locks WHERE token = ANY (?) UNION ALL SELECT id FROM tarn_processes WHERE id = ANY (?)`,
		tokens, slices.Compact(processes))
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	// What has been released meanwhile was another goroutine's.
	if slices.ContainsFunc(locks, func(l *lock) bool { return p.locks[l] && !slices.Contains(standing, l.token) }) ||
		slices.ContainsFunc(leases, func(l *lease) bool { return p.leases[l] && !slices.Contains(standing, l.process) }) {
		return ErrOverdue
	}
	return nil
}
