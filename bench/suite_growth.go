package main

import "tarn/internal/sample"

// growthSuite shows how the time of a load follows its size: at the top, and
// at the bottom, where starting and committing are most of it.
func growthSuite(b *bench) ([]figure, error) {
	const rows = 20_000_000 // so that the start of the process does not flatter the ratio
	large, tenth := sample.Options{Rows: b.scaled(rows)}, sample.Options{Rows: b.scaled(rows / 10)}
	largeTable, err := b.loadEvents(large)
	if err != nil {
		return nil, err
	}
	tenthTable, err := b.loadEvents(tenth)
	if err != nil {
		return nil, err
	}

	small := sample.Options{Rows: 10_000}
	path, err := b.input("events", small)
	if err != nil {
		return nil, err
	}
	ch, peerTime, err := b.clickHouseLoad("ClickHouse loads a few events, with the view",
		createEvents, createEventSketches(), clickHouseInsert("events", path, eventStructure))
	if err != nil {
		return nil, err
	}
	smallTable, err := b.loadEvents(small)
	if err != nil {
		return nil, err
	}
	return []figure{
		slower("Load "+count(large.Rows)+" events", largeTable.loadTime, "Tarn on a tenth", tenthTable.loadTime, 11),
		faster("Load "+count(small.Rows)+" events, process start included", smallTable.loadTime, "ClickHouse with a view, running", peerTime, noGoal),
	}, smallTable.agrees("ClickHouse", ch, checkEvents)
}
