package sample

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
)

type generator func(io.Writer, Options) error

func lines(t *testing.T, generate generator, o Options) []string {
	t.Helper()
	var out strings.Builder
	if err := generate(&out, o); err != nil {
		t.Fatal(err)
	}
	return slices.Collect(strings.Lines(out.String()))
}

func decode[T any](t *testing.T, lines []string) []T {
	t.Helper()
	rows := make([]T, len(lines))
	for i, line := range lines {
		decoder := json.NewDecoder(strings.NewReader(line))
		decoder.UseNumber()
		if err := decoder.Decode(&rows[i]); err != nil {
			t.Fatalf("%v in %s", err, line)
		}
	}
	return rows
}

func within(t *testing.T, what string, got, low, high int) {
	t.Helper()
	if got < low || got > high {
		t.Errorf("%s: got %d, want %d to %d", what, got, low, high)
	}
}

func TestSeedDecidesRowsAndShufflingOnlyTheirOrder(t *testing.T) {
	for name, generate := range map[string]generator{"events": Events, "auctions": Auctions} {
		t.Run(name, func(t *testing.T) {
			ordered := lines(t, generate, Options{Rows: 1000, Seed: 1})
			if !slices.Equal(ordered, lines(t, generate, Options{Rows: 1000, Seed: 1})) {
				t.Error("one seed gave two outputs")
			}
			if slices.Equal(ordered, lines(t, generate, Options{Rows: 1000, Seed: 2})) {
				t.Error("two seeds gave one output")
			}
			shuffled := lines(t, generate, Options{Rows: 1000, Seed: 1, Shuffled: true})
			if slices.Equal(ordered, shuffled) {
				t.Error("shuffling kept the order")
			}
			slices.Sort(ordered)
			slices.Sort(shuffled)
			if !slices.Equal(ordered, shuffled) {
				t.Error("shuffling changed the rows")
			}
		})
	}
}

func TestShapeOfEvents(t *testing.T) {
	const rows = 20_000
	text := lines(t, Events, Options{Rows: rows, Days: 10, Apps: 3})
	type event struct {
		ID        string
		Timestamp time.Time
		User      string `json:"user_id"`
		App       string `json:"app_id"`
	}
	ids, users, apps, days := map[string]int{}, map[string]int{}, map[string]int{}, map[string]int{}
	var newest time.Time
	late := 0
	for _, e := range decode[event](t, text) {
		ids[e.ID]++
		users[e.User]++
		apps[e.App]++
		days[e.Timestamp.Format(time.DateOnly)]++
		if e.Timestamp.Before(newest) {
			late++
		} else {
			newest = e.Timestamp
		}
	}
	within(t, "bytes a line", len(strings.Join(text, ""))/rows, 260, 280)
	within(t, "ids", len(ids), rows, rows)
	within(t, "apps", len(apps), 3, 3)
	within(t, "days", len(days), 10, 10)
	within(t, "late rows", late, rows/200, rows/70)
	within(t, "users", len(users), rows/20, rows/10+1)
	within(t, "rows of the busiest user", slices.Max(slices.Collect(maps.Values(users))), rows/100, rows/10)
}

func TestAuctionsAreTheSameInJSONAndCSV(t *testing.T) {
	const rows = 500
	text := lines(t, Auctions, Options{Rows: rows})
	within(t, "bytes a line", len(strings.Join(text, ""))/rows, 1050, 1150)

	records, err := csv.NewReader(strings.NewReader(strings.Join(lines(t, AuctionsCSV, Options{Rows: rows}), ""))).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for i, object := range decode[map[string]any](t, text) {
		within(t, "columns", len(object), 62, 62)
		for j, name := range records[0] {
			want := ""
			if object[name] != nil {
				want = fmt.Sprint(object[name])
			}
			if got := records[i+1][j]; got != want {
				t.Fatalf("row %d, %s: %q in CSV, %q in JSON", i, name, got, want)
			}
		}
	}
}

func TestNegativeOptionIsAnError(t *testing.T) {
	if err := Events(io.Discard, Options{Rows: -1}); err == nil {
		t.Error("got no error")
	}
}
