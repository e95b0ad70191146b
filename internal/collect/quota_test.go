package collect

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/schema"
)

func TestOneNetworkCannotFillTheSuppressionList(t *testing.T) {
	var list sync.Map
	b := &Browsers{
		Secret: []byte("secret"),
		OptedOut: func(_ context.Context, id string) (bool, error) {
			_, listed := list.Load(id)
			return listed, nil
		},
		OptOut: func(_ context.Context, ids ...string) error {
			for _, id := range ids {
				list.Store(id, true)
			}
			return nil
		},
	}
	r := start(t, Options{Browsers: b, BehindProxy: true}, Server{})
	optOut := func(id, from string) int {
		return r.do("POST /v1/opt-out", "", tokenHeader, b.token(id), "X-Forwarded-For", from).status
	}
	for i := range schema.MaxHourlyNetworkOptOuts {
		require.Equal(t, http.StatusOK, optOut(fmt.Sprint(i), "192.0.2.1"))
	}
	require.Equal(t, http.StatusTooManyRequests, optOut("more", "192.0.2.2"))
	_, listed := list.Load("more")
	require.False(t, listed)
	require.Equal(t, http.StatusOK, optOut("0", "192.0.2.1"), "a repeat adds nothing")
	require.Equal(t, http.StatusOK, optOut("more", "198.51.100.1"))
}

func TestAllOptOutsAreBoundedByTheHour(t *testing.T) {
	var q optOutQuota
	now := time.Now()
	client := func(i int) netip.Addr { return netip.AddrFrom4([4]byte{10, byte(i >> 8), byte(i), 1}) }
	for i := range schema.MaxHourlyOptOuts + 1 {
		require.Equal(t, i < schema.MaxHourlyOptOuts, q.take(client(i), now))
	}
	require.True(t, q.take(client(0), now.Add(time.Hour)))
}
