package main

import (
	"errors"
	"fmt"
	"log"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"

	"tarn/bench/peer"
	"tarn/internal/sample"
)

const (
	s3AuctionRows = 2_000_000
	s3Apps        = 1000
	s3LiveSeconds = 20
)

// s3Suite keeps lakes in MinIO, behind a proxy that adds 30 ms to each request. The peer is the same lake on a disk.
func s3Suite(b *bench) (figures []figure, err error) {
	if os.Getenv("TARN_MINIO") == "" {
		log.Print("skipping s3: it needs TARN_MINIO, which `scripts/services install` prints")
		return nil, nil
	}
	s, err := b.startS3()
	if err != nil {
		return nil, err
	}
	defer s.stop()
	for _, measure := range []func() ([]figure, error){s.columns, s.criterion, s.commit, s.live} {
		more, err := measure()
		if err != nil {
			return nil, err
		}
		figures = append(figures, more...)
	}
	return figures, nil
}

func (t *table) emptyCache() error { return os.RemoveAll(filepath.Join(t.lake, "cache")) }

func (s *s3Server) columns() ([]figure, error) {
	const (
		query   = "SELECT publisher, exchange, count(*), max(timestamp) FROM auctions GROUP BY ALL ORDER BY ALL"
		columns = "'publisher', 'exchange', 'timestamp'"
	)
	o := sample.Options{Rows: s.scaled(s3AuctionRows), Days: 4}
	local := &table{bench: s.bench, name: "auctions", lake: filepath.Join(s.scratch, "on-disk")}
	defer os.RemoveAll(local.lake)
	if err := local.stream("auctions", o, "--user", "none"); err != nil {
		return nil, err
	}
	want, err := local.sql(query)
	info, showErr := local.show()
	if err = errors.Join(err, showErr); err != nil {
		return nil, err
	}
	stored, err := local.sql(fmt.Sprintf("SELECT sum(total_compressed_size) FROM parquet_metadata(%s) WHERE path_in_schema IN (%s)",
		quote(filepath.Join(info.dataFolder(), "*.parquet")), columns))
	if err != nil {
		return nil, err
	}
	bytes, err := stored.Rows.Number()
	if err != nil {
		return nil, err
	}
	remote, leave, err := s.newLake("auctions")
	if err != nil {
		return nil, err
	}
	defer leave()
	if err := errors.Join(remote.stream("auctions", o, "--user", "none"), remote.emptyCache()); err != nil {
		return nil, err
	}
	s.proxy.Take()
	cold, err := remote.sql(query)
	if err != nil {
		return nil, err
	}
	counts := s.proxy.Take()
	warm, err := remote.sql(query)
	name := fmt.Sprintf("3 of %d columns of %s auctions in S3", len(sample.AuctionColumns()), count(o.Rows))
	return []figure{
		smaller(name+": bytes fetched, with all metadata", counts.Bytes, "those columns", int64(bytes), 150),
		slower(name+": cold, "+requests(counts.Requests, 1), cold.Elapsed, "on a disk", want.Elapsed, noGoal),
		slower(name+": warm", warm.Elapsed, "on a disk", want.Elapsed, noGoal),
	}, errors.Join(err, agree("a disk", cold.Rows, want.Rows), agree("a disk", warm.Rows, want.Rows))
}

func (s *s3Server) criterion() ([]figure, error) {
	definition, truth := apps(askedApps)[askedApps/2].twoYears(0)
	n := len(apps(s.scaled(s3Apps)))
	warm := func(t *table, what string) (elapsed time.Duration, err error) {
		err = t.ask(func(a *asker) (err error) {
			elapsed, err = a.warm(what, definition, truth)
			return err
		}, "--roles", "query")
		return elapsed, err
	}
	local, err := s.importApps(n)
	if err != nil {
		return nil, err
	}
	onDisk, err := warm(local, "two years from a disk")
	if err != nil {
		return nil, err
	}
	_, leave, err := s.newLake("apps")
	if err != nil {
		return nil, err
	}
	defer leave()
	remote, err := s.importApps(n)
	if err != nil {
		return nil, err
	}
	// cold asks a new process with an empty cache. Its start counts too.
	cold := func() (time.Duration, error) {
		if err := remote.emptyCache(); err != nil {
			return 0, err
		}
		s.proxy.Take()
		var size audienceSize
		_, err := remote.tarn(&size, "audience", "size", remote.name, jsonOf(definition), "--no-cache")
		return size.elapsed(), errors.Join(err, size.check(truth))
	}
	first, err := s.best("two years from S3, cold", cold)
	if err != nil {
		return nil, err
	}
	// Requests that only wait for a core would seem to wait for each other, unless a round trip is far longer.
	s.proxy.SetDelay(10 * s3Delay)
	trips, asked := math.MaxInt, ""
	for i := 0; i < s.runs && err == nil; i++ {
		_, err = cold()
		counts := s.proxy.Take()
		trips, asked = min(trips, counts.RoundTrips), requests(counts.Requests, 1)
	}
	if s.proxy.SetDelay(s3Delay); err != nil {
		return nil, err
	}
	again, err := warm(remote, "two years from S3, warm")
	name := "Two years of one among " + count(n) + " apps in S3"
	return []figure{
		{name: name + ": round trips in sequence of a new process, " + asked, tarn: count(trips), goal: "at most 5", met: trips <= 5},
		{name: name + ": cold", tarn: duration(first)},
		slower(name+": warm", again, "on a disk", onDisk, 1.5),
	}, err
}

// commit counts what a load of one file into one day asks, less what every command does.
func (s *s3Server) commit() ([]figure, error) {
	t, leave, err := s.newLake("events")
	if err != nil {
		return nil, err
	}
	defer leave()
	for seed := range uint64(3) {
		s.proxy.Take()
		if err := t.stream("events", sample.Options{Rows: 100, Days: 1, Seed: seed, Shuffled: true}, "--user", "none"); err != nil {
			return nil, err
		}
	}
	load := s.proxy.Take().Requests
	if _, err := t.show(); err != nil {
		return nil, err
	}
	for method, n := range s.proxy.Take().Requests {
		load[method] -= n
	}
	return []figure{{name: "S3 requests of a load's commit of one file", tarn: requests(load, 1)}}, nil
}

// live sends a batch every 100 ms to a server with all its duties.
func (s *s3Server) live() ([]figure, error) {
	const pause = 100 * time.Millisecond
	t, leave, err := s.newLake("events")
	if err != nil {
		return nil, err
	}
	defer leave()
	run := &liveRun{batches: max(10, s.scaled(int(s3LiveSeconds*time.Second/pause)))}
	if run.pool, err = messages(run.batches * liveBatch); err != nil {
		return nil, err
	}
	var asked string
	err = t.ask(func(a *asker) (err error) {
		s.proxy.Take()
		start := time.Now()
		for batch := 0; batch < run.batches && err == nil; batch++ {
			err = a.client.do(appendPost(nil, "/v1/batch", a.write.Key, run.appendBatch(nil, batch)))
			time.Sleep(pause)
		}
		asked = requests(s.proxy.Take().Requests, time.Since(start).Seconds())
		return err
	})
	if err != nil {
		return nil, err
	}
	stored, err := t.sql("SELECT count(DISTINCT id) FROM events")
	return []figure{{name: "S3 requests a second of live ingestion into one table", tarn: asked}},
		errors.Join(err, agree("the client", stored.Rows, peer.Rows{{float64(run.batches * liveBatch)}}))
}

func requests(byMethod map[string]int, per float64) string {
	var parts []string
	for _, method := range []string{"PUT", "POST", "LIST", "GET", "HEAD", "DELETE"} {
		if n := byMethod[method]; n != 0 {
			parts = append(parts, fmt.Sprintf("%.3g %s", float64(n)/per, method))
		}
	}
	return strings.Join(parts, ", ")
}
