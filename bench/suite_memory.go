package main

import "tarn/internal/sample"

// memorySuite measures the peak resident memory of loads, however their rows are ordered.
func memorySuite(b *bench) ([]figure, error) {
	events, auctions := b.scaled(eventRows), b.scaled(auctionRows)
	var figures []figure
	for _, c := range []struct {
		name    string
		load    func(sample.Options) (*table, error)
		options sample.Options
	}{
		{"events in time order", b.loadEvents, sample.Options{Rows: events}},
		{"events shuffled over 30 days", b.loadEvents, sample.Options{Rows: events, Shuffled: true}},
		{"events shuffled over ten years", b.loadEvents, sample.Options{Rows: events, Shuffled: true, Days: 3653}},
		{"auctions shuffled over 30 days", b.loadAuctions, sample.Options{Rows: auctions, Shuffled: true}},
	} {
		loaded, err := c.load(c.options)
		if err != nil {
			return nil, err
		}
		name := "Peak memory, " + count(c.options.Rows) + " " + c.name + " (" + duration(loaded.loadTime) + ")"
		figures = append(figures, under(name, loaded.peakMemory))
	}
	return figures, nil
}
