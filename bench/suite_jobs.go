package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	embedded "tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/query"
	"tarn/internal/sample"
)

const spendQuery = "SELECT app, count(*) AS bids, sum(bid) AS spend FROM auctions WHERE timestamp >= $start AND timestamp < $end GROUP BY app"

func jobsSuite(b *bench) ([]figure, error) {
	backfill, err := backfillFigures(b)
	if err != nil {
		return nil, err
	}
	dependants, err := dependantFigures(b)
	return append(backfill, dependants...), err
}

// write makes a scratch file.
func (b *bench) write(name, text string) (string, error) {
	path := filepath.Join(b.scratch, name)
	return path, os.WriteFile(path, []byte(text), 0o600)
}

func (t *table) applyJobs(text string) error {
	path, err := t.bench.write("jobs.yaml", "jobs:\n"+text)
	if err == nil {
		_, err = t.tarn(new(any), "apply", path)
	}
	return err
}

// backfillFigures gives both sides one core, so that the scheduler gains nothing from running intervals side by side.
func backfillFigures(b *bench) ([]figure, error) {
	days, first := max(3, b.scaled(730)), time.Date(2023, 1, 1, 0, 0, 0, 0, time.UTC)
	options := sample.Options{Rows: 500 * days, Start: first, Days: days}
	input, err := b.input("auctions", options)
	if err != nil {
		return nil, err
	}
	t := &table{bench: b, name: "auctions"}
	if t.lake, err = b.fresh("lake"); err != nil {
		return nil, err
	}
	config, err := b.write("one-core.yaml", "jobs: {cores: 1}")
	if err == nil {
		_, err = t.tarn(new(any), "load", t.name, input, "--time", "timestamp", "--user", "none")
	}
	if err != nil {
		return nil, err
	}
	round := 0
	backfill, err := b.best("Tarn backfills", func() (time.Duration, error) {
		round++
		name := fmt.Sprint("spend", round)
		if err := t.applyJobs(fmt.Sprintf("  %s: {interval: day, into: %[1]s, sql: %q}", name, spendQuery)); err != nil {
			return 0, err
		}
		used, err := t.tarn(new(any), "job", "run", name, "--config", config,
			"--from", first.Format(time.DateOnly), "--to", first.AddDate(0, 0, days-1).Format(time.DateOnly))
		return used.wall, err
	})
	if err != nil {
		return nil, err
	}
	bare, err := b.best("the bare queries and commits", func() (time.Duration, error) {
		round++
		return t.queryAndCommit(fmt.Sprint("spend", round), first, days)
	})
	if err != nil {
		return nil, err
	}
	const all = "SELECT interval_start, app, bids, round(spend, 4) FROM spend%d ORDER BY ALL"
	ours, oursErr := t.sql(fmt.Sprintf(all, 1))
	theirs, theirsErr := t.sql(fmt.Sprintf(all, round))
	if err := errors.Join(oursErr, theirsErr); err != nil {
		return nil, err
	}
	name := fmt.Sprintf("Backfill of %d daily intervals", days)
	return []figure{slower(name, backfill, "bare queries and commits", bare, 3)}, agree("the bare loop", ours.Rows, theirs.Rows)
}

// queryAndCommit is the least that makes the same table: in one process, with known columns, and nothing to replace.
func (t *table) queryAndCommit(into string, first time.Time, days int) (_ time.Duration, err error) {
	ctx := context.Background()
	l, err := lake.Open(ctx, t.lake)
	if err != nil {
		return 0, err
	}
	eng := embedded.NewBounded(l.ScratchDir(), 1<<30, 1)
	defer func() { err = errors.Join(err, eng.Close(), l.Close()) }()
	model, err := l.Table(ctx, "spend1")
	if err != nil {
		return 0, err
	}
	began := time.Now()
	for day := range days {
		at := func(day int) string { return "'" + first.AddDate(0, 0, day).Format(time.RFC3339) + "'::TIMESTAMPTZ" }
		text := strings.NewReplacer("$start", at(day), "$end", at(day+1), " FROM", ", "+at(day)+", 'bare' FROM").Replace(spendQuery)
		change := &lake.Change{Action: "append"}
		if day == 0 {
			change.Def = model.Def
		}
		_, err := query.Use(ctx, l, eng, query.Request{SQL: text}, func(s *embedded.Session, text string) (err error) {
			change.Add, err = l.WriteSelect(ctx, s, into, model.Def, text, lake.Origin{})
			return err
		})
		if err == nil {
			_, err = l.Commit(ctx, into, func(*lake.Table) (*lake.Change, error) { return change, nil })
		}
		if err != nil {
			return 0, err
		}
	}
	return time.Since(began), nil
}

// dependantFigures times from the last act of one command to the first of the next, by the files that they touch.
func dependantFigures(b *bench) (figures []figure, err error) {
	config, err := b.write("commands.yaml", "jobs: {allow_commands: true}")
	if err != nil {
		return nil, err
	}
	l, err := b.serveLake("--config", config)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, l.stop()) }()
	touched := filepath.Join(b.scratch, "touched-")
	// The first job waits for a file that never comes, so it runs only when it is told to: in another process.
	err = l.applyJobs(fmt.Sprintf(`  a: {interval: day, needs: [%q], command: [touch, "%[1]sa{yyyy}{mm}{dd}"]}
  b: {interval: day, needs: [a], command: [touch, "%[1]sb{yyyy}{mm}{dd}"]}
  c: {interval: day, needs: [b], command: [touch, "%[1]sc{yyyy}{mm}{dd}"]}`, touched))
	if err != nil {
		return nil, err
	}
	var across, within []time.Duration
	for i := range max(2, b.scaled(30)) {
		day := time.Date(2023, 1, 1+i, 0, 0, 0, 0, time.UTC)
		for _, args := range [][]string{{"c", "--detach"}, {"a", "--no-wait"}} {
			days := []string{"job", "run", "--config", config, "--from", day.Format(time.DateOnly), "--to", day.Format(time.DateOnly)}
			if _, err := l.tarn(new(any), append(days, args...)...); err != nil {
				return nil, err
			}
		}
		var times [3]time.Time
		for j, job := range []string{"a", "b", "c"} {
			if times[j], err = awaitFile(touched + job + day.Format("20060102")); err != nil {
				return nil, err
			}
		}
		across, within = append(across, times[1].Sub(times[0])), append(within, times[2].Sub(times[1]))
	}
	for i, waits := range [][]time.Duration{within, across} {
		slices.Sort(waits)
		worst, where := waits[len(waits)-1], []string{"on the same server", "from another process"}[i]
		figures = append(figures, figure{
			name: fmt.Sprintf("A finished run starts its dependant %s, worst of %d (median %s)", where, len(waits), duration(waits[len(waits)/2])),
			tarn: duration(worst), goal: "within 1 s", met: worst <= time.Second,
		})
	}
	return figures, nil
}

func awaitFile(path string) (modified time.Time, err error) {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if info, err := os.Stat(path); err == nil {
			return info.ModTime(), nil
		}
	}
	return modified, fmt.Errorf("no job has made %s", path)
}
