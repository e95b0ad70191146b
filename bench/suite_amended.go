package main

import (
	"errors"
	"fmt"
	"log"
	"time"

	"tarn/bench/peer"
)

// recentAuctions are the last five days of a month like that of largeAuctions.
func (b *bench) recentAuctions() dataset {
	d := b.largeAuctions()
	d.options.Rows, d.options.Days, d.options.Start = d.options.Rows/6, 5, time.Date(2025, time.January, 26, 0, 0, 0, 0, time.UTC)
	return d
}

// historySuite attributes clicks of the last two days. Their window reaches a third, which leaves 27 days or 2 outside.
func historySuite(b *bench) ([]figure, error) {
	var times []time.Duration
	for _, d := range []dataset{b.largeAuctions(), b.recentAuctions()} {
		c, err := b.lateClicks(d, b.scaled(lateClicks), "timestamp >= '2025-01-29'", 1)
		if err != nil {
			return nil, err
		}
		_, elapsed, err := c.attribute("Tarn attributes recent clicks among " + count(d.options.Rows))
		if err != nil {
			return nil, err
		}
		times = append(times, elapsed)
	}
	return []figure{slower("late clicks with 27 days outside the window", times[0], "with 2", times[1], 1.2)}, nil
}

// replacedSuite times a group-by before 2% of the rows are replaced, after that, and once they are compacted.
func replacedSuite(b *bench) ([]figure, error) {
	d := b.recentAuctions()
	c, err := b.lateClicks(d, d.options.Rows/50, "true", 1)
	if err != nil {
		return nil, err
	}
	t, err := c.prepare()
	if err != nil {
		return nil, err
	}
	how := "compacted by the server"
	var answers []peer.Result
	for _, step := range []func() error{
		func() error { return nil },
		func() error {
			_, err := t.tarn(nil, "load", "clicks", c.path)
			return err
		},
		func() error {
			if b.scale >= 0.1 {
				return t.awaitCompaction()
			}
			how = "compacted on request" // a server leaves small files alone for a minute
			_, err := t.tarn(nil, "table", "compact", t.name)
			return err
		},
	} {
		if err := step(); err != nil {
			return nil, err
		}
		answer, err := t.groupBy()
		if answers = append(answers, answer); err == nil {
			err = agree("the table as it was loaded", answer.Rows, answers[0].Rows)
		}
		if err != nil {
			return nil, err
		}
	}
	return []figure{
		slower(fmt.Sprintf("group-by of %s rows, 2%% replaced", count(d.options.Rows)), answers[1].Elapsed, "before", answers[0].Elapsed, 3),
		slower("the same, "+how, answers[2].Elapsed, "before", answers[0].Elapsed, 1.1),
	}, nil
}

func (t *table) groupBy() (answer peer.Result, err error) {
	answer.Elapsed, err = t.bench.best("Tarn: group-by", func() (time.Duration, error) {
		times := make([]time.Duration, min(5, 2*t.bench.runs-1))
		for i := range times {
			if answer, err = t.sql("SELECT app, exchange, count(*) FROM auctions GROUP BY ALL ORDER BY ALL"); err != nil {
				return 0, err
			}
			times[i] = answer.Elapsed
		}
		return middle(times), nil
	})
	return answer, err
}

// awaitCompaction serves the lake until the table has no deleted rows left.
func (t *table) awaitCompaction() (err error) {
	const patience = 3 * time.Minute
	l, err := t.serve()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.stop()) }()
	for start := time.Now(); time.Since(start) < patience; time.Sleep(time.Second) {
		var shown struct {
			Deleted int64 `json:"deleted_rows"`
		}
		if _, err := t.tarn(&shown, "table", "show", t.name); err != nil || shown.Deleted == 0 {
			log.Printf("the server compacts for %s", duration(time.Since(start)))
			return err
		}
	}
	return fmt.Errorf("the server has not compacted %s in %s", t.name, patience)
}
