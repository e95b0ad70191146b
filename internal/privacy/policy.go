// Package privacy holds the lake's secret and its suppression list, and applies that list and a table's anonymize
// rules to values and records.
package privacy

import (
	"context"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"tarn/internal/state"
)

// MaxAge is how old a copy of the list, or of a table's rules, may be for those who do not ask the database each time.
const MaxAge = 500 * time.Millisecond

// Policy is one lake's secret and suppression list. It is safe for concurrent use.
type Policy struct {
	db     *state.DB
	secret atomic.Pointer[string]

	mu   sync.Mutex
	list *List
	read time.Time
}

// New returns the policy in a database. Without one, nobody is suppressed.
func New(db *state.DB) *Policy { return &Policy{db: db, list: &List{}} }

// Key is 32 bytes that depend only on the lake and the purpose. One key tells nothing about another.
func (p *Policy) Key(ctx context.Context, purpose string) ([]byte, error) {
	if p.db == nil {
		return nil, errors.New("there is no lake")
	}
	secret := p.secret.Load()
	if secret == nil {
		stored, err := p.db.Secret(ctx)
		if err != nil {
			return nil, fmt.Errorf("read the lake's secret: %w", err)
		}
		secret = &stored
		p.secret.Store(secret)
	}
	return hkdf.Key(sha256.New, []byte(*secret), nil, purpose, sha256.Size)
}

// List is the suppression list as it is now.
func (p *Policy) List(ctx context.Context) (*List, error) { return p.listWithin(ctx, 0) }

// Recent is the list as it was at most MaxAge ago, with all that this process has changed.
func (p *Policy) Recent(ctx context.Context) (*List, error) { return p.listWithin(ctx, MaxAge) }

func (p *Policy) listWithin(ctx context.Context, age time.Duration) (*List, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.db == nil || time.Since(p.read) < age {
		return p.list, nil
	}
	began, changes := time.Now(), map[int64]Standing{}
	version, err := p.db.SuppressedSince(ctx, p.list.version, func(hash, standing int64) { changes[hash] = Standing(standing) })
	if err != nil {
		return nil, fmt.Errorf("read the suppression list: %w", err)
	}
	if len(changes) > 0 {
		keys, err := p.hashKeys(ctx)
		if err != nil {
			return nil, err
		}
		next := p.list.with(keys, changes, version)
		if slices.Max(slices.Collect(maps.Values(changes))) >= Linked {
			all, err := p.db.Mentions(ctx)
			if err != nil {
				return nil, fmt.Errorf("read the suppression list: %w", err)
			}
			next.mentions = newMentions(keys, all)
		}
		p.list = next
	}
	p.read = began
	return p.list, nil
}

// Suppress puts ids on the list, durably. An id keeps a stronger standing that it has.
func (p *Policy) Suppress(ctx context.Context, standing Standing, ids ...string) error {
	return p.set(ctx, standing, max(standing, Unlisted), ids)
}

// Lift takes ids that have opted out off the list. Forgotten ones stay.
func (p *Policy) Lift(ctx context.Context, ids ...string) error {
	return p.set(ctx, Unlisted, OptedOut, ids)
}

// LiftDevices takes ids off the list that are there only as a Device.
func (p *Policy) LiftDevices(ctx context.Context, ids ...string) error {
	return p.set(ctx, Unlisted, Device, ids)
}

func (p *Policy) set(ctx context.Context, standing, ceiling Standing, ids []string) error {
	keys, err := p.hashKeys(ctx)
	if err != nil || len(ids) == 0 {
		return err
	}
	hashes := slices.Sorted(maps.Keys(keys.entries(standing, ids)))
	if err := p.db.SetSuppressed(ctx, hashes, int64(standing), int64(ceiling)); err != nil {
		return fmt.Errorf("change the suppression list: %w", err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.read = time.Time{}
	return nil
}
