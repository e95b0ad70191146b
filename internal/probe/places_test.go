package probe

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/archive"
	"tarn/internal/collect"
	"tarn/internal/decode"
	"tarn/internal/ingest"
	"tarn/internal/lake/laketest"
	"tarn/internal/schema"
	"tarn/internal/stream"
)

func TestMarksAreFoundAndForgotten(t *testing.T) {
	ctx, start := t.Context(), time.Now()
	l, e := laketest.New(t)
	events, archived := stream.NewDisk(l.Local(), "stream"), archive.New(l.Local(), "archive")
	writer, err := events.Writer()
	require.NoError(t, err)
	defer writer.Close()

	deliver := func(table, id string, received time.Time) {
		envelope := collect.Envelope{Body: fmt.Appendf(nil, `{"messageId":%q}`, id), Received: received, Kind: "track", Table: table}
		require.NoError(t, writer.Append(envelope.Record()))
		require.NoError(t, ingest.NewLive(l, e, events).CatchUp(ctx))
		last, err := events.Last(ctx, stream.DiskPartition)
		require.NoError(t, err)
		copier := archived.Copier(events, stream.DiskPartition, archive.Options{Interval: time.Millisecond})
		copying, stop := context.WithTimeout(ctx, time.Minute)
		go func() {
			defer stop()
			for copier.Position() < last && copying.Err() == nil {
				time.Sleep(time.Millisecond)
			}
		}()
		copier.Run(copying)
	}
	lookups := []Lookup{InArchive(archived, decode.Position{Partition: stream.DiskPartition}), InLake(l, e)}
	expect := func(want ...string) {
		for _, lookup := range lookups {
			ids, err := lookup(ctx, start)
			require.NoError(t, err)
			require.Equal(t, want, ids)
		}
	}
	expect()
	deliver(schema.ProbeTable, "old", start.Add(-2*Memory))
	deliver("events", "a user's", start)
	deliver(schema.ProbeTable, "new", start)
	expect("new")
	expect()

	require.NoError(t, Forget(ctx, l, start))
	table, err := l.Table(ctx, schema.ProbeTable)
	require.NoError(t, err)
	require.EqualValues(t, 1, table.Rows())
}
