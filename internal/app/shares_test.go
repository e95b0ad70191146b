package app

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/collect"
	"tarn/internal/stream"
)

func TestAStaleIngesterCannotCommit(t *testing.T) {
	ctx := t.Context()
	a, err := Create(ctx, t.TempDir())
	require.NoError(t, err)
	defer a.Close()
	writer, err := a.stream().Disk.Writer()
	require.NoError(t, err)
	defer writer.Close()
	require.NoError(t, writer.Append((&collect.Envelope{Body: []byte(`{"event":"buy"}`), Received: time.Now(), Kind: "track", Table: "events"}).Record()))

	stale, successor := newSharer(a.lake.DB()), newSharer(a.lake.DB())
	for _, s := range []*sharer{stale, successor} {
		require.NoError(t, a.lake.DB().RemoveIngester(ctx, stale.id))
		s.offered.Store(&map[string]task{stream.DiskPartition: func(context.Context) {}})
		require.NoError(t, s.step(ctx, ctx))
	}
	live := a.live()
	live.Fence = stale.check
	require.NoError(t, live.CatchUp(ctx))
	require.Zero(t, live.Stats().Rows)
	require.Contains(t, live.Stats().Stalled["events"], "another ingester has taken over")

	live = a.live()
	live.Fence = successor.check
	require.NoError(t, live.CatchUp(ctx))
	require.EqualValues(t, 1, live.Stats().Rows)
}
