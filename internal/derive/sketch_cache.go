package derive

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// indexCacheBytes bounds the footers and row-group keys that a reader keeps. Files never change, so none goes stale.
const indexCacheBytes = 128 << 20

type indexKey struct {
	file  string
	group int // or footerGroup
}

const footerGroup = -1

type indexEntry struct {
	load  sync.Once
	value any
	err   error
	size  int // what the cache has counted for it
}

type indexCache struct {
	mu      sync.Mutex
	entries *simplelru.LRU[indexKey, *indexEntry]
	size    int
}

func newIndexCache() *indexCache {
	c := &indexCache{}
	// The limit is on bytes, not entries. Only a limit below 1 is an error.
	c.entries, _ = simplelru.NewLRU(math.MaxInt, func(_ indexKey, e *indexEntry) { c.size -= e.size })
	return c
}

// cached loads a value once, however many ask for it at the same time. It keeps no errors.
func cached[T any](c *indexCache, key indexKey, load func() (value T, size int, err error)) (T, error) {
	c.mu.Lock()
	e, ok := c.entries.Get(key)
	if !ok {
		e = &indexEntry{}
		c.entries.Add(key, e)
	}
	c.mu.Unlock()
	e.load.Do(func() {
		var size int
		e.value, size, e.err = load()
		c.mu.Lock()
		defer c.mu.Unlock()
		if now, _ := c.entries.Peek(key); now != e {
			return
		}
		if e.size, c.size = size, c.size+size; e.err != nil {
			c.entries.Remove(key)
		}
		for c.size > indexCacheBytes {
			c.entries.RemoveOldest()
		}
	})
	return e.value.(T), e.err
}
