package state

import (
	"context"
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
	l := &lock{presence: p, name: name}
	p.locked(func() {
		p.tokens++
		l.token, p.locks[l] = p.lastToken(), false
	})
	// A statement that is given up may take the lock all the same, so only a database that hangs cuts it short.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), beatTimeout)
	defer cancel()
	// The holder must have been dead when the statement began. One that took the lock since is not among the rows it sees.
	taken, err := scanAll(ctx, p.db, scanText, `INSERT INTO tarn_locks VALUES (?, ?, ?)
		ON CONFLICT (name) DO UPDATE SET process = excluded.process, token = excluded.token
		WHERE tarn_locks.token = (SELECT token FROM tarn_locks WHERE name = ? AND process NOT IN (SELECT id FROM tarn_processes WHERE `+heard+`))
		RETURNING name`, name, id, l.token, name, Silence.Milliseconds())
	if err == nil && len(taken) == 0 {
		err = storage.ErrLocked
	}
	if err != nil {
		p.locked(func() { delete(p.locks, l) })
		return nil, fmt.Errorf("lock %s: %w", name, err)
	}
	p.locked(func() { p.locks[l] = true })
	return l, nil
}

func (p *Presence) lastToken() string { return fmt.Sprintf("%s%019d", p.word, p.tokens) }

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
	ctx, cancel := context.WithTimeout(context.Background(), beatTimeout)
	defer cancel()
	_, _ = p.db.ExecContext(ctx, `DELETE FROM tarn_locks WHERE name = ? AND token = ?`, l.name, l.token) // or dropStrays does
}

// dropStrays frees the locks that the database has for this process and that it does not hold, after a statement that
// failed or came late. They would else last as long as the process.
func (p *Presence) dropStrays(ctx context.Context) {
	var id, last string
	held := []string{}
	p.locked(func() {
		id, last = p.id, p.lastToken()
		for l := range p.locks {
			held = append(held, l.token)
		}
	})
	ctx, cancel := context.WithTimeout(ctx, beatTimeout)
	defer cancel()
	_, _ = p.db.ExecContext(ctx, `DELETE FROM tarn_locks WHERE process = ? AND token <= ? AND token <> ALL (?)`, id, last, held) // or the next beat does
}

// Fence fails if the process has lost a lock whose name has the prefix, or if AwaitLeases has passed over one of its leases.
func (p *Presence) Fence(ctx context.Context, prefix string) error {
	var locks []*lock
	var leases []*lease
	p.locked(func() {
		for l, taken := range p.locks {
			if taken && strings.HasPrefix(l.name, prefix) {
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
