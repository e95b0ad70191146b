package app

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/collect"
	"tarn/internal/schema"
)

func TestHowFarFeedsHaveCome(t *testing.T) {
	ctx, now := t.Context(), time.Now().Truncate(time.Second)
	a, err := Create(ctx, t.TempDir())
	require.NoError(t, err)
	defer a.Close()
	through := func(table string) time.Time {
		feeds, err := a.feeds(ctx, table, now)
		require.NoError(t, err)
		require.Len(t, feeds, 1)
		return feeds[0].Through
	}

	out, err := a.stream().Disk.Writer()
	require.NoError(t, err)
	defer out.Close()
	for i, table := range []string{"others", "events"} {
		e := collect.Envelope{Body: []byte(`{"batch":[{"userId":"a"}]}`), Received: now.Add(time.Duration(i-2) * time.Hour), Kind: collect.Batch, Table: table}
		require.NoError(t, out.Append(e.Record()))
	}
	require.WithinDuration(t, now.Add(-time.Hour-inFlight), through("events"), 0, "its own oldest event that waits")
	require.NoError(t, a.live().CatchUp(ctx))
	require.WithinDuration(t, now.Add(-inFlight), through("events"), 0, "a quiet collector")

	s := schema.Source{Name: "drops", Table: "dropped", Path: filepath.Join(t.TempDir(), "*.csv"), Every: "1m", Settle: "10m"}
	require.NoError(t, a.lake.DB().SaveSource(ctx, s))
	require.Zero(t, through("dropped"))
	polls, err := a.PollSources(ctx, nil, false)
	require.NoError(t, err)
	require.WithinDuration(t, polls[0].At.Add(-10*time.Minute), through("dropped"), 0)
}
