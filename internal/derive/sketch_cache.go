package derive

import (
	"context"

	"tarn/internal/memo"
)

// indexCacheBytes bounds the footers and row-group keys that a reader keeps. Files never change, so none goes stale.
const indexCacheBytes = 128 << 20

type indexKey struct {
	file  string
	group int // or footerGroup
}

const footerGroup = -1

type indexCache = memo.Cache[indexKey]

func newIndexCache() *indexCache { return memo.New[indexKey](indexCacheBytes) }

// cached waits for a load that is under way, since each is one short read.
func cached[T any](c *indexCache, key indexKey, load func() (value T, size int, err error)) (T, error) {
	value, _, err := memo.Get(context.Background(), c, key, load)
	return value, err
}
