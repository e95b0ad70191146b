package flow_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/jobs"
	"tarn/internal/jobs/flow"
	"tarn/internal/lake"
	"tarn/internal/state"
)

const (
	hourly = `hourly: {interval: hour, timezone: Europe/Oslo, into: hourly, sql: "SELECT sum(n) AS n FROM events WHERE time >= $start AND time < $end"}`
	daily  = `daily: {interval: day, into: daily, sql: "SELECT sum(n) AS n, count(*) AS hours FROM hourly WHERE interval_start >= $start AND interval_start < $end"}`
	sums   = `sums: {interval: day, from: 2024-01-01, into: sums, sql: "SELECT sum(n) AS n FROM events WHERE time >= $start AND time < $end"}`
)

func TestADayWaitsForAllItsHours(t *testing.T) {
	for day, c := range map[string]struct {
		start, lastHour string
		hours           int
	}{
		"2024-03-31": {"2024-03-31T00:00:00+01:00", "2024-03-31T23:30:00+02:00", 23},
		"2024-10-27": {"2024-10-27T00:00:00+02:00", "2024-10-27T23:30:00+01:00", 25},
	} {
		t.Run(day, func(t *testing.T) {
			f := newFixture(t, c.start)
			f.load(c.start, 30)
			from := "{from: " + day + ", "
			f.apply(strings.Replace(daily, "{", from, 1), strings.Replace(hourly, "{", from, 1))
			n := f.join(2)
			require.Empty(t, n.work())

			f.set(c.lastHour)
			require.Equal(t, ran{"hourly": c.hours - 1}, n.work(), "what was missed is caught up")
			f.pass(30 * time.Minute)
			require.Contains(t, f.status("daily", day).WaitsFor, "the job hourly: 1 of its")
			require.Equal(t, ran{"hourly": 1, "daily": 1}, n.work())
			require.Equal(t, "true", f.value("SELECT bool_and(n = hours) FROM daily"))
			require.EqualValues(t, c.hours, f.table("hourly").Rows())
			require.Empty(t, n.work())
		})
	}
}

func TestACronJobRunsOnceWhenTheClocksGoBack(t *testing.T) {
	f := newFixture(t, "2024-10-26T12:00:00Z")
	f.apply(`nightly: {schedule: "30 2 * * *", timezone: Europe/Oslo, command: [sh, -c, "echo $TARN_END >> DIR/ends"]}`)
	n := f.join(1)
	for range 48 * 4 {
		f.pass(15 * time.Minute)
		n.work()
	}
	ends, err := os.ReadFile(filepath.Join(f.dir, "ends"))
	require.NoError(t, err)
	require.Equal(t, "2024-10-27T02:30:00+02:00\n2024-10-28T02:30:00+01:00\n", string(ends))
}

func TestACronJobNeedsWhatHasEnded(t *testing.T) {
	f := newFixture(t, "2024-01-01T12:00:00Z")
	f.load("2024-01-01T00:00:00Z", 25)
	f.apply(sums, `report: {schedule: "0 3 * * *", needs: [sums], command: ["true"]}`)
	f.set("2024-01-02T03:00:00Z")
	require.Equal(t, ran{"sums": 1, "report": 1}, f.join(1).work())
}

func TestOnlyOtherRowsMakeAnIntervalStale(t *testing.T) {
	f := newFixture(t, "2024-01-02T00:00:00+01:00")
	f.load("2024-01-01T00:00:00+01:00", 25)
	f.apply(hourly, daily)
	n := f.join(2)
	require.Equal(t, ran{"hourly": 24, "daily": 1}, n.work())
	again := func() ran {
		f.pass(time.Minute)
		n = f.join(2) // whose first plan looks at everything
		return n.work()
	}

	f.load("2024-01-01T05:30:00+01:00", 1, `,"new_column":true`)
	require.Equal(t, flow.Stale, f.status("hourly", "2024-01-01T05").State)
	require.Equal(t, flow.Stale, f.status("daily", "2024-01-01").State)
	require.Equal(t, ran{"hourly": 1, "daily": 1}, again())
	require.Equal(t, "25 in 1", f.value("SELECT sum(n) || ' in ' || count(*) FROM daily"))

	f.load("2024-01-02T00:30:00+01:00", 1) // the same UTC day, and no interval that has ended
	for _, table := range []string{"events", "hourly"} {
		files := len(f.table(table).Files)
		require.NoError(t, jobs.Compact(t.Context(), f.Lake, f.engine, table))
		require.Less(t, len(f.table(table).Files), files)
	}
	require.Equal(t, state.Done, f.status("daily", "2024-01-01").State)
	require.Empty(t, again())

	_, err := f.Lake.Commit(t.Context(), "events", func(events *lake.Table) (*lake.Change, error) {
		change := &lake.Change{}
		_, err := events.Delete(t.Context(), f.engine, change, events.Files[1], "hour(time) IN (7, 9)")
		return change, err
	})
	require.NoError(t, err)
	require.Equal(t, ran{"hourly": 2, "daily": 1}, again())
	require.Equal(t, "23 of 24", f.value("SELECT n || ' of ' || hours FROM daily"), "rows in a merged file are replaced too")
}

func TestASummaryOutlivesItsRows(t *testing.T) {
	f := newFixture(t, "2024-01-03T00:00:00Z")
	f.load("2024-01-01T00:00:00Z", 49)
	f.apply(sums)
	require.Equal(t, ran{"sums": 2}, f.join(1).work())
	events := f.table("events")
	done, err := events.Expire(t.Context(), events.Files[:1], f.time("2024-01-02T00:00:00Z"))
	require.NoError(t, err)
	require.True(t, done)
	f.pass(time.Minute)
	require.Empty(t, f.join(1).work())
	require.Equal(t, "48", f.value("SELECT sum(n)::BIGINT FROM sums"))
}

func TestLookbackWidensWhatAnIntervalNeeds(t *testing.T) {
	f := newFixture(t, "2024-01-05T00:00:00Z")
	f.load("2024-01-01T00:00:00Z", 97)
	f.apply(strings.Replace(sums, "{", "{lookback: 2d, ", 1))
	require.Equal(t, ran{"sums": 4}, f.join(1).work())
	f.load("2024-01-01T00:30:00Z", 1)
	f.pass(time.Minute)
	require.Equal(t, ran{"sums": 3}, f.join(1).work())
}

func TestAnIntervalWaitsForIngestion(t *testing.T) {
	f := newFixture(t, "2024-01-04T00:00:00Z")
	f.load("2024-01-01T00:00:00Z", 48)
	f.apply(sums)
	n := f.join(1)

	f.feeds = []flow.Feed{{Through: f.time("2024-01-02T23:59:59Z"), Lag: "its feed"}}
	require.Equal(t, ran{"sums": 1}, n.work())
	require.Equal(t, "the table events: its feed", f.status("sums", "2024-01-02").WaitsFor)

	f.feeds = nil
	f.pass(time.Second)
	require.Equal(t, ran{"sums": 1}, n.work(), "a load that was made after the day has passed it")
	require.Contains(t, f.status("sums", "2024-01-03").WaitsFor, "the newest row is of 2024-01-02T23:00:00Z")

	f.feeds = []flow.Feed{{Through: f.Now()}}
	f.pass(time.Second)
	require.Equal(t, ran{"sums": 1}, n.work(), "a quiet feed holds nothing up")
}

func TestADayWaitsForTheFilesOfItsHours(t *testing.T) {
	f := newFixture(t, "2024-01-02T00:00:00Z")
	f.apply(`after: {interval: day, needs: ["DIR/{dd}-{hh}/_SUCCESS"], command: ["true"]}`)
	n := f.join(1)
	for hour := f.time("2024-01-01T00:00:00Z"); hour.Day() == 1; hour = hour.Add(time.Hour) {
		path := filepath.Join(f.dir, hour.Format("02-15"), "_SUCCESS")
		require.Empty(t, n.work())
		require.Equal(t, "the file "+path, f.status("after", "2024-01-01").WaitsFor)
		require.NoError(t, os.Mkdir(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, nil, 0o600))
		f.pass(2 * time.Second)
	}
	require.Equal(t, ran{"after": 1}, n.work())
}
