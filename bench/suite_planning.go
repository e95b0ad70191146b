package main

import (
	"cmp"
	"fmt"
	"log"
	"strconv"
	"strings"
	"time"

	"tarn/bench/peer"
)

const weekByKind = "SELECT kind, sum(amount) FROM history WHERE " + lastWeek + " GROUP BY kind ORDER BY kind"

// planningWays are one-week queries. The first reads no file, so all its time is planning.
var planningWays = []struct {
	name, sql           string
	rollup, afterCommit bool
}{
	{"planning alone", "SELECT count(*) FROM (FROM history WHERE " + lastWeek + " LIMIT 0)", false, false},
	{"scanned", weekByKind, false, false},
	{"from a rollup", weekByKind, true, false},
	{"right after a commit", weekByKind, true, true},
}

// planningSuite asks for the same week, of the same files, in a short history and in a long one.
func planningSuite(b *bench) (figures []figure, err error) {
	few, many := max(70, b.scaled(1000)), max(140, b.scaled(100_000))
	short, err := b.askOneWeek(few)
	if err != nil {
		return nil, err
	}
	long, err := b.askOneWeek(many)
	if err != nil {
		return nil, err
	}
	for i, way := range planningWays {
		if err := agree("the short history", long[i].Rows, short[i].Rows); err != nil {
			return nil, err
		}
		figures = append(figures, slower(fmt.Sprintf("One week of %s files, %s", count(many), way.name), long[i].Elapsed, "Tarn on "+count(few), short[i].Elapsed, 2))
	}
	return figures, nil
}

func (b *bench) askOneWeek(files int) (results []peer.Result, err error) {
	t := &table{bench: b, name: "history"}
	t.lake, err = b.copyOfKept(fmt.Sprintf("history-%d.lake", files), func(dir string) error {
		log.Printf("writing %s files", count(files))
		cmd, err := b.command("bench/history", dir, strconv.Itoa(files))
		if err == nil {
			_, err = run(cmd, nil)
		}
		if t.lake = dir; err == nil {
			_, err = t.tarn(nil, strings.Fields("rollup create history --by kind --measure sum(amount) --grain day")...)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	err = t.askFiles(func(a *asker) error {
		for _, way := range planningWays {
			var answer sqlAnswer
			elapsed, err := b.best(count(files)+" files, "+way.name, func() (_ time.Duration, err error) {
				times := make([]time.Duration, 21)
				if way.afterCommit {
					times, err = times[:1], t.addRow()
				}
				for i := 0; err == nil && i < len(times); i++ {
					answer, err = a.query(way.sql, way.rollup)
					times[i] = answer.elapsed
				}
				return middle(times), err
			})
			if err != nil || way.rollup && answer.Stats.Rollup == nil {
				return cmp.Or(err, fmt.Errorf("no rollup answered %s", way.sql))
			}
			results = append(results, peer.Result{Elapsed: elapsed, Rows: answer.Rows})
		}
		return nil
	})
	return results, err
}

// addRow commits a row of a later day.
func (t *table) addRow() error {
	cmd, err := t.bench.command("cmd/tarn", "load", t.name, "-", "--lake", t.lake)
	if err == nil {
		cmd.Stdin = strings.NewReader(fmt.Sprintf(`{"timestamp": "2025-01-31T12:00:00Z", "kind": 0, "amount": %d}`, time.Now().UnixMicro()))
		_, err = run(cmd, nil)
	}
	return err
}
