package main

import (
	"io"
	"os"

	"tarn/internal/sample"
)

// generators make the benchmark's inputs, by name.
var generators = map[string]func(io.Writer, sample.Options) error{
	"events":       sample.Events,
	"auctions":     sample.Auctions,
	"auctions-csv": sample.AuctionsCSV,
	"messages":     sample.Messages,
	"visits":       visits,

	"events-shuffled-keys": untidy(shuffleKeys),
	"events-escapes":       untidy(addEscapes),
	"events-sparse":        untidy(addSparseFields),
	"events-long":          untidy(addLongText),
}

type generateCommand struct {
	Kind     string `arg:"" enum:"${generators}" help:"One of ${enum}."`
	Rows     int    `default:"100000" help:"How many rows."`
	Seed     uint64 `default:"1" help:"The same seed gives the same rows."`
	Days     int    `help:"The span of the times, from 2025-01-01 (default 30)."`
	Apps     int    `help:"How many apps (default 10 for events, 25 for auctions)."`
	Users    int    `help:"How many users to draw from (default a tenth of the rows)."`
	Shuffled bool   `help:"Scatter the rows in time."`
}

func (c *generateCommand) Run() error {
	return generators[c.Kind](os.Stdout, sample.Options{
		Rows: c.Rows, Seed: c.Seed, Days: c.Days, Apps: c.Apps, Users: c.Users, Shuffled: c.Shuffled,
	})
}
