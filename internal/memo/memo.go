// Package memo keeps computed values in a bounded amount of memory.
package memo

import (
	"context"
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// Unkept is the size of a value that is shared with those who wait for it, and then forgotten.
const Unkept = -1

// Cache forgets the values that were used longest ago. It is safe for concurrent use.
type Cache[K comparable] struct {
	mu          sync.Mutex
	entries     *simplelru.LRU[K, *entry]
	size, limit int
}

type entry struct {
	done  chan struct{}
	value any
	err   error
	// abandoned says that the computing caller has panicked, or that its context has ended.
	abandoned bool
	size      int // what the cache has counted for it
}

// New returns a cache for values whose sizes add up to limit.
func New[K comparable](limit int) *Cache[K] {
	c := &Cache[K]{limit: limit}
	// The limit is on bytes, not entries. Only a limit below 1 is an error.
	c.entries, _ = simplelru.NewLRU(math.MaxInt, func(_ K, e *entry) { c.size -= e.size })
	return c
}

// Get computes a value once, however many ask for it at the same time. It keeps no errors. A key must always stand
// for the same type. A nil cache computes every time.
func Get[K comparable, V any](ctx context.Context, c *Cache[K], key K, compute func() (value V, size int, err error)) (value V, reused bool, err error) {
	if c == nil {
		value, _, err = compute()
		return value, false, err
	}
	for {
		e, found := c.claim(key)
		if !found {
			size := Unkept
			e.abandoned = true // if compute panics, those who wait try for themselves
			defer func() { c.settle(key, e, size) }()
			value, size, err = compute()
			e.value, e.err, e.abandoned = value, err, err != nil && ctx.Err() != nil
			return value, false, err
		}
		select {
		case <-e.done:
			if !e.abandoned {
				return e.value.(V), true, e.err
			}
		case <-ctx.Done():
			return value, false, ctx.Err()
		}
	}
}

func (c *Cache[K]) claim(key K) (e *entry, found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e, found = c.entries.Get(key); !found {
		e = &entry{done: make(chan struct{})}
		c.entries.Add(key, e)
	}
	return e, found
}

func (c *Cache[K]) settle(key K, e *entry, size int) {
	defer close(e.done)
	c.mu.Lock()
	defer c.mu.Unlock()
	if now, _ := c.entries.Peek(key); now != e {
		return
	}
	if e.err != nil || size == Unkept || size > c.limit {
		c.entries.Remove(key)
		return
	}
	for e.size, c.size = size, c.size+size; c.size > c.limit; {
		c.entries.RemoveOldest()
	}
}
