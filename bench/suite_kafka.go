package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"tarn/internal/stream"
)

// kafkaSuite compares how many requests a second the collector acknowledges into Kafka and into the disk stream.
func kafkaSuite(b *bench) ([]figure, error) {
	bodies, err := messages(5000)
	if err != nil {
		return nil, err
	}
	length := time.Duration(b.scaled(int(collectTime)))
	var disk, kafka int
	for range b.runs {
		d, diskErr := b.floodCollector(bodies, length)
		k, kafkaErr := b.floodKafka(bodies, length)
		if err := errors.Join(diskErr, kafkaErr); err != nil {
			return nil, err
		}
		log.Printf("requests in %s: disk %s, Kafka %s", length, count(d), count(k))
		disk, kafka = max(disk, d), max(kafka, k)
	}
	rate := func(requests int) string { return count(int(float64(requests)/length.Seconds())) + "/s" }
	ratio := float64(kafka) / float64(disk)
	f := figure{name: "2.2 KB requests into Kafka (kfake, on the same cores)", tarn: rate(kafka), peer: "the disk stream " + rate(disk), ratio: fmt.Sprintf("%.2fx", ratio)}
	return []figure{f.aiming(0.7, "at least %gx", ratio >= 0.7)}, nil
}

// floodKafka uses a key that allows no spill, so that only Kafka's own acknowledgements count.
func (b *bench) floodKafka(bodies [][]byte, length time.Duration) (answered int, err error) {
	broker, err := b.serve("bench/kafkapeer")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, broker.stop()) }()
	lake, err := b.fresh("lake")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(lake)
	t, config := &table{bench: b, lake: lake}, filepath.Join(lake, "tarn.yaml")
	var key struct{ Key string }
	if _, err := t.tarn(&key, "key", "create", "--role", "write", "--no-spill"); err != nil {
		return 0, err
	}
	if err := os.WriteFile(config, fmt.Appendf(nil, "streams: [%q]", broker.URL), 0o600); err != nil {
		return 0, err
	}
	l, err := t.serve("--roles", "collect", "--config", config)
	if err != nil {
		return 0, err
	}
	answered, err = l.flood(key.Key, bodies, length)
	if err := errors.Join(err, l.stop()); err != nil {
		return 0, err
	}
	address, err := stream.ParseAddress(broker.URL)
	if err != nil {
		return 0, err
	}
	topic, err := stream.NewRemote("the broker", address, stream.Needs{})
	if err != nil {
		return 0, err
	}
	defer topic.Close()
	partitions, err := topic.Partitions(context.Background())
	stored := 0
	for i := 0; err == nil && i < len(partitions); i++ {
		var n int
		n, err = countRequestsIn(topic, partitions[i])
		stored += n
	}
	if err == nil && stored != answered {
		err = fmt.Errorf("%d requests were acknowledged, and Kafka has %d", answered, stored)
	}
	return answered, err
}
