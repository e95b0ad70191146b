package main

import (
	"fmt"
	"strings"

	"tarn/internal/sample"
)

const eventRows = 5_000_000

// The dots are nesting in the input. In the table they are underscores, as in Tarn's.
const eventStructure = `id String, timestamp DateTime64(3, 'UTC'), user_id String,
	app_id LowCardinality(String), event LowCardinality(String),
	"context.country" LowCardinality(String), "context.os" LowCardinality(String),
	"context.app_version" LowCardinality(String), "properties.plan" LowCardinality(String),
	"properties.from_push" Bool, "properties.duration_ms" UInt32, "properties.revenue" Nullable(Float64)`

// Partitions by day would make ClickHouse's insert a quarter slower, so it has none.
var createEvents = "CREATE TABLE events (" + strings.ReplaceAll(eventStructure, ".", "_") +
	") ENGINE MergeTree ORDER BY (app_id, event, timestamp)"

const mergeEvents = "OPTIMIZE TABLE events FINAL"

// createEventSketches is ClickHouse's counterpart of Tarn's sketches. Grouping
// sets take a third less time than an ARRAY JOIN of keys and values, and 2^14
// registers have the same error as 16,384 hashes.
func createEventSketches() string {
	sets := []string{"(date, app_id, event)"}
	for _, attribute := range sample.EventAttributes {
		sets = append(sets, "(date, app_id, event, "+attribute+")")
	}
	return fmt.Sprintf(`CREATE MATERIALIZED VIEW sketches
		ENGINE AggregatingMergeTree ORDER BY (app_id, event, attribute, %[1]s, date) AS
		SELECT toDate(timestamp) AS date, app_id, event, grouping(%[1]s) AS attribute, %[1]s,
			uniqCombined64State(14)(user_id) AS users
		FROM events GROUP BY GROUPING SETS (%[2]s)`,
		strings.Join(sample.EventAttributes, ", "), strings.Join(sets, ", "))
}

// checkEvents depends on every column.
const checkEvents = `SELECT app_id, event, context_country, context_os, context_app_version, properties_plan,
	properties_from_push, count(*), count(DISTINCT user_id), min(id), sum(properties_duration_ms),
	count(properties_revenue), max(properties_revenue), sum(extract(day FROM timestamp)), sum(extract(second FROM timestamp))
	FROM events GROUP BY ALL ORDER BY ALL`

func (b *bench) loadEvents(o sample.Options) (*table, error) {
	path, err := b.input("events", o)
	if err != nil {
		return nil, err
	}
	return b.load("events", path, o.Rows, "--index", strings.Join(sample.EventAttributes, ","))
}

func eventsSuite(b *bench) ([]figure, error) {
	o := sample.Options{Rows: b.scaled(eventRows)}
	path, err := b.input("events", o)
	if err != nil {
		return nil, err
	}
	insert := clickHouseInsert("events", path, eventStructure)
	_, withView, err := b.clickHouseLoad("ClickHouse loads events, with the view", createEvents, createEventSketches(), insert)
	if err != nil {
		return nil, err
	}
	ch, plain, err := b.clickHouseLoad("ClickHouse loads events", createEvents, insert)
	if err != nil {
		return nil, err
	}
	lz4Bytes, err := clickHouseBytes(ch, "events", mergeEvents)
	if err != nil {
		return nil, err
	}
	zstdBytes, err := clickHouseBytes(ch, "events", "ALTER TABLE events MODIFY SETTING default_compression_codec = 'ZSTD(1)'", mergeEvents)
	if err != nil {
		return nil, err
	}

	events, err := b.loadEvents(o)
	if err != nil {
		return nil, err
	}
	if err := events.agrees("ClickHouse", ch, checkEvents); err != nil {
		return nil, err
	}
	info, err := events.show()
	name := "Load " + count(o.Rows) + " events, with sketches"
	return []figure{
		faster(name, events.loadTime, "ClickHouse with a view", withView, 6),
		faster(name, events.loadTime, "ClickHouse, plain", plain, 2),
		smaller("Bytes of the event table", info.Bytes, "ClickHouse", lz4Bytes, 65),
		smaller("Bytes of the event table", info.Bytes, "ClickHouse set to zstd", zstdBytes, noGoal),
	}, err
}
