package collect

import (
	"net/netip"
	"sync"
	"time"

	"tarn/internal/privacy"
	"tarn/internal/schema"
)

// optOutQuota counts an hour's new opt-outs. Ids are free to all, and every process keeps the list in memory.
type optOutQuota struct {
	mu        sync.Mutex
	began     time.Time
	all       int
	byNetwork map[netip.Addr]int
}

// take reports whether a client may add one more.
func (q *optOutQuota) take(client netip.Addr, now time.Time) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if now.Sub(q.began) >= time.Hour {
		q.began, q.all, q.byNetwork = now, 0, map[netip.Addr]int{}
	}
	network := privacy.Network(client)
	if q.all >= schema.MaxHourlyOptOuts || q.byNetwork[network] >= schema.MaxHourlyNetworkOptOuts {
		return false
	}
	q.all++
	q.byNetwork[network]++
	return true
}
