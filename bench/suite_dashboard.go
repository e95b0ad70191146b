package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log"
	"time"

	"golang.org/x/sync/errgroup"

	"tarn/bench/peer"
)

const (
	lastWeek = "timestamp >= '2025-01-24' AND timestamp < '2025-01-31'"
	lastDay  = "timestamp >= '2025-01-30' AND timestamp < '2025-01-31'"
)

// auctionDashboard is what an ad exchange watches. Both engines take the same text.
var auctionDashboard = []string{
	"SELECT count(*), count(*) FILTER (WHERE bid > 0), sum(clearing_price) FROM auctions",
	"SELECT CAST(timestamp AS DATE) AS d, count(*), sum(bid), sum(clearing_price) FROM auctions GROUP BY d ORDER BY d",
	"SELECT hour(timestamp) AS h, count(*), avg(latency_ms) FROM auctions WHERE " + lastDay + " GROUP BY h ORDER BY h",
	"SELECT advertiser, count(*) FILTER (WHERE bid > 0) AS bids, sum(clearing_price) AS spend FROM auctions GROUP BY advertiser ORDER BY bids DESC, advertiser LIMIT 20",
	"SELECT advertiser, count(*) AS n, sum(clearing_price) FROM auctions WHERE " + lastWeek + " GROUP BY advertiser ORDER BY n DESC, advertiser LIMIT 20",
	"SELECT advertiser, place, count(*) AS n, sum(clearing_price) FROM auctions GROUP BY advertiser, place ORDER BY n DESC, advertiser, place LIMIT 20",
	"SELECT place, count(*) AS n, sum(clearing_price) FROM auctions WHERE advertiser = 'advertiser-3' GROUP BY place ORDER BY n DESC, place LIMIT 20",
	"SELECT country, count(*), avg(bid), max(bid) FROM auctions WHERE " + lastWeek + " GROUP BY country ORDER BY country",
	"SELECT exchange, count(*) FILTER (WHERE won) / count(*) AS win_rate FROM auctions GROUP BY exchange ORDER BY exchange",
	"SELECT app, placement, count(*), sum(clearing_price) FROM auctions WHERE " + lastWeek + " GROUP BY app, placement ORDER BY app, placement",
	"SELECT CAST(timestamp AS DATE) AS d, count(*), sum(bid) FROM auctions WHERE app = 'com.studio.game2' GROUP BY d ORDER BY d",
	"SELECT os, device_type, count(*), avg(pctr) FROM auctions WHERE NOT test GROUP BY os, device_type ORDER BY os, device_type",
	"SELECT publisher, count(*) AS n, avg(bid_floor) FROM auctions WHERE " + lastWeek + " GROUP BY publisher HAVING count(*) > 10 ORDER BY n DESC, publisher LIMIT 25",
	"SELECT bidder, avg(latency_ms), max(latency_ms), count(*) FILTER (WHERE result = 'timeout') FROM auctions GROUP BY bidder ORDER BY bidder",
	"SELECT CAST(timestamp AS DATE) AS d, result, count(*) FROM auctions WHERE " + lastWeek + " GROUP BY d, result ORDER BY d, result",
	"SELECT campaign_id, sum(CASE WHEN clicked THEN 1 ELSE 0 END) AS clicks, count(*) FROM auctions GROUP BY campaign_id ORDER BY clicks DESC, campaign_id LIMIT 10",
	"SELECT ad_size, count(*), avg(clearing_price) FROM auctions WHERE country IN ('US', 'DE', 'BR') AND placement = 'video' GROUP BY ad_size ORDER BY ad_size",
	"SELECT variant, goal, count(*), sum(clearing_price) / count(*) * 1000 AS rpm FROM auctions WHERE " + lastWeek + " GROUP BY variant, goal ORDER BY variant, goal",
	"WITH daily AS (SELECT genre, CAST(timestamp AS DATE) AS d, sum(bid) AS total FROM auctions GROUP BY genre, d) SELECT genre, min(total), max(total) FROM daily GROUP BY genre ORDER BY genre",
	"SELECT exchange, count(DISTINCT device_id) FROM auctions WHERE " + lastDay + " GROUP BY exchange ORDER BY exchange",
}

func dashboardSuite(b *bench) ([]figure, error) {
	return b.dashboard(b.largeAuctions(), auctionDashboard)
}

// dashboard shows Tarn the queries once, lets it tune itself, and sets its median times beside ClickHouse's best.
// ClickHouse is timed without HTTP, and takes no events meanwhile.
func (b *bench) dashboard(d dataset, queries []string) (figures []figure, err error) {
	ch, err := b.clickHouseOf(d)
	if err != nil {
		return nil, err
	}
	theirs, err := b.warmAll(ch, queries)
	if err != nil {
		return nil, err
	}
	t, err := b.lakeOf(d)
	if err != nil {
		return nil, err
	}
	info, err := t.show()
	if err != nil {
		return nil, err
	}
	name := fmt.Sprintf("Dashboard of %d queries on %s %s", len(queries), count(d.options.Rows), d.kind)
	add := func(when string, ours []sqlAnswer, goal float64) {
		log.Print(name, ", ", when)
		ourMean, theirMean := geometricMeans(queries, ours, theirs)
		figures = append(figures, faster(name+", "+when, ourMean, "ClickHouse", theirMean, goal))
	}
	err = t.ask(func(a *asker) error {
		ours, err := a.rounds(queries, times(1))
		if err != nil {
			return err
		}
		add("first seen", ours, noGoal)
		bytes, err := a.tune()
		if err != nil {
			return err
		}
		if ours, err = a.rounds(queries, times(2+3*b.runs)); err != nil {
			return err
		}
		for i, sql := range queries {
			if err := agreeNearly("ClickHouse", ours[i].Rows, theirs[i].Rows); err != nil {
				return fmt.Errorf("%s: %w", sql, err)
			}
		}
		add("tuned", ours, 10)
		figures = append(figures, smaller("Its rollups", bytes, "the table", info.Bytes, 10))
		if ours, err = a.whileStreaming(d, queries); err != nil {
			return err
		}
		add("while "+count(streamRate)+" events/s come in", ours, 5)
		return nil
	})
	return figures, err
}

// tune returns the size of the rollups.
func (a *asker) tune() (bytes int64, err error) {
	var tuned struct{ Tables []struct{ Bytes int64 } }
	used, err := a.tarn(&tuned, "rollup", "tune")
	log.Print("tuning took ", duration(used.wall))
	for _, t := range tuned.Tables {
		bytes += t.Bytes
	}
	return bytes, err
}

const (
	streamRate    = 9300 // events a second: 800M a day
	streamBatch   = 100
	streamSeconds = 30
)

// whileStreaming times the queries while rows of the dataset's last day come in, and then checks them against scans.
func (a *asker) whileStreaming(d dataset, queries []string) (answers []sqlAnswer, err error) {
	o := d.options
	o.Seed, o.Start, o.Days = o.Seed+1, time.Date(2025, 1, 30, 0, 0, 0, 0, time.UTC), 1
	o.Users, o.Rows = d.options.Rows/10, max(streamRate, a.bench.scaled(streamSeconds*streamRate))
	var rows bytes.Buffer
	if err := generators[d.kind](&rows, o); err != nil {
		return nil, err
	}
	var key struct{ Key string }
	if _, err := a.tarn(&key, "key", "create", "--role", "write", "--table", a.name); err != nil {
		return nil, err
	}
	sending, sent := context.WithCancel(context.Background())
	var sender errgroup.Group
	sender.Go(func() error {
		defer sent()
		return a.send(key.Key, bytes.SplitAfter(bytes.TrimSpace(rows.Bytes()), []byte("\n")))
	})
	answers, err = a.rounds(queries, func(done int) bool { return done == 0 || sending.Err() == nil })
	if sendErr := sender.Wait(); err != nil || sendErr != nil {
		return nil, cmp.Or(sendErr, err)
	}
	if err := a.awaitRows(d.options.Rows + o.Rows); err != nil {
		return nil, err
	}
	for _, sql := range queries {
		ours, err := a.query(sql, true)
		scanned, scanErr := a.query(sql, false)
		if err = cmp.Or(err, scanErr, agreeNearly("a scan", ours.Rows, scanned.Rows)); err != nil {
			return nil, fmt.Errorf("%s: %w", sql, err)
		}
	}
	return answers, nil
}

// send keeps to streamRate, on as many connections as that takes.
func (a *asker) send(key string, lines [][]byte) error {
	const connections = 16
	var senders errgroup.Group
	start := time.Now()
	for first := range connections {
		senders.Go(func() error {
			c, err := a.dial()
			if err != nil {
				return err
			}
			defer c.Close()
			for at := first * streamBatch; err == nil && at < len(lines); at += connections * streamBatch {
				time.Sleep(time.Until(start.Add(time.Duration(at) * time.Second / streamRate)))
				err = c.do(appendPost(nil, "/v1/tables/"+a.name, key, bytes.Join(lines[at:min(at+streamBatch, len(lines))], nil)))
			}
			return err
		})
	}
	err := senders.Wait()
	log.Printf("%s events came in, at %s a second", count(len(lines)), count(int(float64(len(lines))/time.Since(start).Seconds())))
	return err
}

func (a *asker) awaitRows(rows int) error {
	for deadline := time.Now().Add(livePatience); ; time.Sleep(livePoll) {
		answer, err := a.query("SELECT count(*) FROM "+a.name, false)
		if err != nil {
			return err
		}
		if err := agree("the clients", answer.Rows, peer.Rows{{float64(rows)}}); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}
