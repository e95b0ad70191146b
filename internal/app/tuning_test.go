package app

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/jobs"
	"tarn/internal/layout"
	"tarn/internal/query"
	"tarn/internal/query/output"
)

func TestAServerTunesForWhatIsAskedAgain(t *testing.T) {
	ctx, now := t.Context(), time.Now()
	a, err := Create(ctx, t.TempDir())
	require.NoError(t, err)
	defer a.Close()
	_, err = a.CreateTable(ctx, `SELECT TIMESTAMPTZ '2025-01-01' + to_seconds(range) AS timestamp, range % 3 AS kind, md5(range::TEXT) AS token
		FROM range(20000)`, layout.Result{Table: "t"})
	require.NoError(t, err)
	table, err := a.lake.Table(ctx, "t")
	require.NoError(t, err)

	tuner, last := &tuner{app: a, settings: defaultRollupSettings()}, jobs.Last{}
	// turn does what the scheduler would some time later, and says whether there was work and how many rollups it left.
	turn := func(later time.Duration, wantWork bool, wantRollups int) {
		t.Helper()
		now = now.Add(later)
		wanted, err := tuner.wanted(ctx, table, last, now)
		require.NoError(t, err)
		require.Equal(t, wantWork, wanted)
		if wanted {
			require.NoError(t, tuner.work(ctx, table, now))
			last.Done = now
		}
		rollups, err := a.Rollups(ctx, nil, "t")
		require.NoError(t, err)
		require.Len(t, rollups, wantRollups)
	}
	ask := func(text string) {
		sink, err := output.New(output.JSON, io.Discard, io.Discard)
		require.NoError(t, err)
		require.NoError(t, a.SQL(ctx, query.Request{SQL: text}, sink))
		a.queries.Flush()
	}

	const byKind, byHour = "SELECT kind, count(*) FROM t GROUP BY 1", "SELECT hour(timestamp), max(token) FROM t GROUP BY 1"
	ask(byKind)
	turn(0, false, 0) // once is not enough
	ask(byKind)
	tuner.settings.Automatic = false
	turn(0, false, 0)
	tuner.settings.Automatic = true
	turn(0, true, 1)
	turn(tuningPause, false, 1) // nothing new was asked
	turn(tuningPeriod, true, 1)

	ask(byHour)
	ask(byHour)
	turn(time.Second, false, 1) // a dashboard's queries gather first
	turn(tuningPause, true, 2)

	turn(time.Duration(tuner.settings.Idle), true, 0)
	turn(tuningPeriod, false, 0)
}
