package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"tarn/internal/sample"
)

// privacySuite shows what the suppression list and a rule cost a load, and how long an erasure takes.
func privacySuite(b *bench) ([]figure, error) {
	o, listed := sample.Options{Rows: b.scaled(eventRows)}, b.scaled(100_000)
	path, err := b.input("events", o)
	if err != nil {
		return nil, err
	}
	ids, rules := filepath.Join(b.scratch, "suppressed.txt"), filepath.Join(b.scratch, "anonymize.yaml")
	var lines []byte
	for i := range listed {
		lines = fmt.Appendf(lines, "nobody-%d\n", i)
	}
	if err := errors.Join(os.WriteFile(ids, lines, 0o644), os.WriteFile(rules, []byte("tables: {events: {anonymize: {user_id: hash}}}"), 0o644)); err != nil {
		return nil, err
	}
	t := &table{bench: b, name: "events"}
	var loads [3]time.Duration
	for i, first := range [][]string{{"apply", rules}, {"suppress", "--from", ids}, nil} {
		if loads[i], err = t.loadAfter(first, path, o.Rows); err != nil {
			return nil, err
		}
	}
	figures := []figure{
		slower("Load "+count(o.Rows)+" events, with "+count(listed)+" suppressed ids", loads[1], "Tarn without", loads[2], noGoal),
		slower("Load "+count(o.Rows)+" events, hashing the user", loads[0], "Tarn without", loads[2], noGoal),
	}

	ch, err := b.clickHouse()
	if err == nil {
		_, err = ch(createEvents, clickHouseInsert("events", path, eventStructure), mergeEvents)
	}
	for _, people := range []int{1, 1000} {
		var f figure
		if err == nil {
			f, err = t.forgetBeside(ch, people, o.Rows)
		}
		figures = append(figures, f)
	}
	if err != nil {
		return nil, err
	}
	return figures, t.agrees("ClickHouse", ch, checkEvents)
}

// loadAfter times a load into a new lake, in which a command has run.
func (t *table) loadAfter(command []string, path string, rows int) (time.Duration, error) {
	return t.bench.best("Tarn loads after "+fmt.Sprint(command), func() (_ time.Duration, err error) {
		if t.lake, err = t.bench.fresh("lake"); err == nil && command != nil {
			_, err = t.tarn(new(struct{}), command...)
		}
		if err != nil {
			return 0, err
		}
		var loaded struct{ Rows int }
		used, err := t.tarn(&loaded, "load", t.name, path, "--index", strings.Join(sample.EventAttributes, ","))
		if err == nil && loaded.Rows != rows {
			err = fmt.Errorf("%d rows were loaded of %d", loaded.Rows, rows)
		}
		return used.wall, err
	})
}

// forgetBeside removes some users from both, once. ClickHouse rewrites its one table, and has no sketches to mend.
func (t *table) forgetBeside(ch engine, people, rows int) (figure, error) {
	chosen, err := t.sql(fmt.Sprintf("SELECT DISTINCT user_id FROM events ORDER BY hash(user_id) LIMIT %d", people))
	if err != nil {
		return figure{}, err
	}
	args, quoted := []string{"forget"}, []string{}
	for _, row := range chosen.Rows {
		args, quoted = append(args, fmt.Sprint(row[0])), append(quoted, quote(fmt.Sprint(row[0])))
	}
	used, err := t.tarn(new(struct{}), args...)
	if err != nil {
		return figure{}, err
	}
	mutation, err := ch.last("ALTER TABLE events DELETE WHERE user_id IN (" + strings.Join(quoted, ", ") + ") SETTINGS mutations_sync = 2")
	name := fmt.Sprintf("Forget %s user(s) in %s events, with sketches and old files", count(len(quoted)), count(rows))
	return faster(name, used.wall, "ClickHouse's mutation, rows only", mutation.Elapsed, noGoal), err
}
