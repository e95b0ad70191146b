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

func TestACronJobNeedsTheFilesOfWhatHasEnded(t *testing.T) {
	f := newFixture(t, "2024-01-01T12:00:00Z")
	f.apply(`train: {schedule: "0 3 * * *", needs: ["DIR/{dd}.done"], command: ["true"]}`)
	f.set("2024-01-02T03:00:00Z")
	require.Empty(t, f.join(1).work())
	require.NoError(t, os.WriteFile(filepath.Join(f.dir, "01.done"), nil, 0o600))
	require.Equal(t, ran{"train": 1}, f.join(1).work())
}

func TestAMonthWaitsForItsDays(t *testing.T) {
	f := newFixture(t, "2024-02-29T23:59:59Z")
	f.load("2024-02-01T00:00:00Z", 29*24+1)
	f.apply(strings.Replace(sums, "2024-01-01", "2024-02-20", 1),
		`monthly: {interval: month, from: 2024-02-01, into: monthly, sql: "SELECT sum(n) AS n FROM sums WHERE interval_start >= $start AND interval_start < $end"}`)
	n := f.join(2)
	require.Equal(t, ran{"sums": 9}, n.work())
	f.pass(time.Second)
	require.Equal(t, ran{"sums": 20, "monthly": 1}, n.work(), "also the days before their job's from")
	require.Equal(t, "696", f.value("SELECT n FROM monthly"))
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

func TestNoRunTakesExpiredRowsForNone(t *testing.T) {
	f := newFixture(t, "2024-01-03T00:00:00Z")
	f.load("2024-01-01T00:00:00Z", 49)
	f.apply(sums)
	require.Equal(t, ran{"sums": 2}, f.join(1).work())
	ask := func(force bool) {
		_, err := flow.Ask(t.Context(), f.Env, flow.Request{Range: flow.Range{Job: "sums", From: "2024-01-01", To: "2024-01-01"}, Force: force})
		require.NoError(t, err)
	}
	first := func() string {
		f.pass(time.Minute)
		f.join(1).work()
		return string(f.status("sums", "2024-01-01").State) + " " + f.value("SELECT coalesce(n, 0) FROM sums ORDER BY interval_start")
	}
	require.NoError(t, f.Lake.DB().ChangeJobs(t.Context(), func(change *state.JobChange) error {
		j, err := change.Job(t.Context(), "sums")
		require.NoError(t, err)
		r, err := change.Run(t.Context(), j.ID, f.time("2024-01-01T00:00:00Z"))
		require.NoError(t, err)
		r.State = state.Retrying
		return change.SaveRun(t.Context(), r)
	}))
	events := f.table("events")
	_, err := events.Expire(t.Context(), events.Files[:1], f.time("2024-01-02T00:00:00Z"))
	require.NoError(t, err)
	require.Equal(t, "done 24", first(), "a second run that was due")
	ask(true)
	require.Equal(t, "done 24", first(), "forced, with no row left")

	require.NoError(t, flow.Remove(t.Context(), f.Env, "sums"))
	f.apply(strings.Replace(sums, "{", "{retries: 0, ", 1))
	require.Equal(t, "failed 24", first(), "a new history")
	require.Contains(t, f.status("sums", "2024-01-01").Error, "`retain` has dropped the rows of events before 2024-01-02")

	f.load("2024-01-01T00:00:00Z", 5)
	ask(false)
	require.Equal(t, "failed 24", first())
	ask(true)
	require.Equal(t, "done 5", first())
}

func TestOnlyOtherRowsGiveAFailureNewAttempts(t *testing.T) {
	f := newFixture(t, "2024-01-01T01:00:00Z")
	f.load("2024-01-01T00:00:00Z", 2)
	f.apply(`fails: {interval: hour, needs: [events], retries: 0, command: [sh, -c, "printf x >> DIR/attempts; false"]}`)
	attempts := func() int {
		f.pass(time.Minute)
		f.join(1).work()
		require.Equal(t, state.Failed, f.status("fails", "2024-01-01T00").State)
		text, err := os.ReadFile(filepath.Join(f.dir, "attempts"))
		require.NoError(t, err)
		return len(text)
	}
	require.Equal(t, 1, attempts())
	f.load("2024-01-01T05:00:00Z", 1)
	require.NoError(t, jobs.Compact(t.Context(), f.Lake, f.engine, "events"))
	require.Len(t, f.table("events").Files, 1)
	require.Equal(t, state.Failed, f.status("fails", "2024-01-01T00").State)
	require.Equal(t, 1, attempts())
	f.load("2024-01-01T00:30:00Z", 1)
	require.Equal(t, 2, attempts())
	require.Equal(t, 2, attempts())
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
