package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"tarn/internal/collect"
	"tarn/internal/storage"
	"tarn/internal/stream"
)

const (
	collectConnections = 256
	collectTime        = 4 * time.Second
)

// collectSuite measures how many 2.2 KB requests a second the collector acknowledges durably.
func collectSuite(b *bench) ([]figure, error) {
	bodies, err := messages(5000)
	if err != nil {
		return nil, err
	}
	length := time.Duration(b.scaled(int(collectTime)))
	peer := func(args ...string) (int, error) {
		s, err := b.serve("bench/httppeer", args...)
		if err != nil {
			return 0, err
		}
		answered, err := s.flood("none", bodies, length)
		return answered, errors.Join(err, s.stop())
	}
	plainLog, err := b.fresh("log")
	if err != nil {
		return nil, err
	}
	// The three take turns, so that a slow minute does not fall on one of them.
	var tarn, nothing, plain int
	for range b.runs {
		t, tarnErr := b.floodCollector(bodies, length)
		n, nothingErr := peer()
		p, plainErr := peer(plainLog)
		if err := errors.Join(tarnErr, nothingErr, plainErr, os.Remove(plainLog)); err != nil {
			return nil, err
		}
		log.Printf("requests in %s: Tarn %s, doing nothing %s, net/http %s", length, count(t), count(n), count(p))
		tarn, nothing, plain = max(tarn, t), max(nothing, n), max(plain, p)
	}
	compare := func(peerName string, theirs int, goal float64) figure {
		rate := func(requests int) string { return count(int(float64(requests)/length.Seconds())) + "/s" }
		ratio := float64(tarn) / float64(theirs)
		f := figure{name: "2.2 KB requests on 256 connections", tarn: rate(tarn), peer: peerName + " " + rate(theirs), ratio: fmt.Sprintf("%.2fx", ratio)}
		return f.aiming(goal, "at least %gx", ratio >= goal)
	}
	return []figure{compare("the same server doing nothing", nothing, 0.75), compare("net/http with group commit", plain, 1.7)}, nil
}

func (b *bench) floodCollector(bodies [][]byte, length time.Duration) (int, error) {
	l, err := b.serveLake("--roles", "collect")
	if err != nil {
		return 0, err
	}
	answered, err := l.flood(l.write.Key, bodies, length)
	if err := errors.Join(err, l.stop()); err != nil {
		return 0, err
	}
	stored, err := countRequests(l.lake)
	if err == nil && stored != answered {
		err = fmt.Errorf("%d requests were acknowledged, and the stream has %d", answered, stored)
	}
	return answered, errors.Join(err, os.RemoveAll(l.lake))
}

// flood keeps a request open on every connection for a time, and counts the answers.
func (s *server) flood(key string, bodies [][]byte, length time.Duration) (int, error) {
	var requests [][]byte
	for _, body := range bodies {
		requests = append(requests, appendPost(nil, "/v1/track", key, body))
	}
	var sent atomic.Int64
	var clients errgroup.Group
	end := time.Now().Add(length)
	for range collectConnections {
		clients.Go(func() error {
			c, err := s.dial()
			if err != nil {
				return err
			}
			defer c.Close()
			for err == nil && time.Now().Before(end) {
				err = c.do(requests[int(sent.Add(1))%len(requests)])
			}
			return err
		})
	}
	err := clients.Wait()
	return int(sent.Load()), err
}

// countRequests counts those in a lake's stream, without the probe's.
func countRequests(lake string) (int, error) {
	disk, err := storage.NewDisk(lake)
	if err != nil {
		return 0, err
	}
	return countRequestsIn(stream.NewDisk(disk, "stream"), stream.DiskPartition)
}

func countRequestsIn(source stream.Source, partition string) (n int, err error) {
	reader, err := source.Read(context.Background(), partition, "")
	if err != nil {
		return 0, err
	}
	defer reader.Close()
	for {
		records, err := reader.Poll(context.Background())
		if len(records) == 0 {
			return n, err
		}
		for _, record := range records {
			if e, err := collect.Unwrap(record.Data); err == nil && e.Table == collect.DefaultTable {
				n++
			}
		}
	}
}
