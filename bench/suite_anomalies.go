package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"

	"tarn/internal/sample"
)

const (
	seasonalSeries = 200
	// Each series has a month that is judged, after enough history. Its dip is in the last two days, and only the last
	// ten are split by dimension, which keeps the table small.
	seasonalHours, judgedHours, splitHours, dipHours = 76 * 24, 30 * 24, 10 * 24, 2 * 24
	// firstSeasonalSeed is past those of the unit tests.
	firstSeasonalSeed = 1000
)

var seasonalStart = time.Date(2025, 1, 6, 0, 0, 0, 0, time.UTC)

func seasonalHour(i int) time.Time { return seasonalStart.Add(time.Duration(i) * time.Hour) }

// plantedDip is what a series' findings are held against.
type plantedDip struct {
	from, to time.Time
	// cause has filters such as country=DE.
	cause map[string]bool
}

type seasonalFinding struct {
	Kind     string
	From, To time.Time
	Causes   []struct{ Filters []string }
}

// anomaliesSuite loads generated series, each with one dip of 30%, and asks a server for their findings.
func anomaliesSuite(b *bench) ([]figure, error) {
	path := filepath.Join(b.scratch, "seasonal.csv")
	dips, rows, err := writeSeasonal(path, max(3, b.scaled(seasonalSeries)))
	if err != nil {
		return nil, err
	}
	t, err := b.load("series", path, rows)
	if err != nil {
		return nil, err
	}
	var found, first, falseAlarms float64
	var elapsed []time.Duration
	err = t.ask(func(server *asker) error {
		for i, dip := range dips {
			start := time.Now()
			findings, err := server.seasonalFindings(i)
			if err != nil {
				return err
			}
			elapsed = append(elapsed, time.Since(start))
			seen := false
			for _, f := range findings {
				if f.Kind != "dip" || !f.From.Before(dip.to) || !f.To.After(dip.from) {
					falseAlarms++
				} else if !seen {
					if seen, found = true, found+1; dip.ranksFirst(f) {
						first++
					}
				}
			}
		}
		return nil
	})
	if err != nil || found == 0 {
		return nil, errors.Join(err, errors.New("no planted dip was found"))
	}
	n := float64(len(dips))
	share := func(name string, part, goal float64) figure {
		return figure{name: name, tarn: fmt.Sprintf("%.1f%%", 100*part/n)}.aiming(goal, "at least %g%%", 100*part/n >= goal)
	}
	return []figure{
		share(fmt.Sprintf("Planted 30%% dips that are found, of %d", len(dips)), found, 95),
		figure{name: "False alarms a series and month", tarn: fmt.Sprintf("%.2f", falseAlarms/n)}.aiming(1, "under %g", falseAlarms < n),
		share("Dips whose planted cause ranks first", first, 90),
		{name: "A month's findings with their causes, among " + count(rows) + " rows", tarn: duration(middle(elapsed))},
	}, nil
}

// ranksFirst wants exactly the planted values: neither a part of them, nor more.
func (d plantedDip) ranksFirst(f seasonalFinding) bool {
	named := map[string]bool{}
	for _, cause := range f.Causes[:min(1, len(f.Causes))] {
		for _, filter := range cause.Filters {
			named[filter] = true
		}
	}
	return maps.Equal(named, d.cause)
}

func (a *asker) seasonalFindings(series int) ([]seasonalFinding, error) {
	body, err := json.Marshal(tree{
		"table": a.name, "measures": []string{"sum(n)"}, "filters": []string{fmt.Sprint("series=", series)}, "dimensions": sample.SeasonalDimensions,
		"range": seasonalHour(seasonalHours-judgedHours).Format(time.RFC3339) + ".." + seasonalHour(seasonalHours).Format(time.RFC3339),
	})
	if err == nil {
		err = a.client.do(appendPost(nil, "/api/anomalies", a.read.Key, body))
	}
	if err != nil {
		return nil, err
	}
	var answer struct{ Findings []seasonalFinding }
	err = json.Unmarshal(a.client.answer.Body(), &answer)
	return answer.Findings, err
}

func writeSeasonal(path string, series int) (dips []plantedDip, rows int, err error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, 0, err
	}
	out := bufio.NewWriter(file)
	fmt.Fprintf(out, "timestamp,series,%s,n\n", strings.Join(sample.SeasonalDimensions, ","))
	for i := range series {
		// Each one's weekend falls on other days of the table, so that dips come on all of its weekdays.
		s := sample.NewSeasonal(firstSeasonalSeed+uint64(i), seasonalStart.AddDate(0, 0, i%7), seasonalHours+1)
		from, to := s.PlantDip(0.3, seasonalHours-dipHours, seasonalHours)
		dip := plantedDip{seasonalHour(from), seasonalHour(to), map[string]bool{}}
		for d, value := range s.Cause {
			if value != "" {
				dip.cause[sample.SeasonalDimensions[d]+"="+value] = true
			}
		}
		dips = append(dips, dip)
		for hour, total := range s.Totals() {
			cells, counts := s.Cells, s.Counts[hour]
			if hour < seasonalHours-splitHours {
				cells, counts = [][]string{make([]string, len(sample.SeasonalDimensions))}, []float64{total}
			}
			at := seasonalHour(hour).Format(time.RFC3339)
			for c, cell := range cells {
				fmt.Fprintf(out, "%s,%d,%s,%.0f\n", at, i, strings.Join(cell, ","), counts[c])
			}
			rows += len(cells)
		}
	}
	return dips, rows, errors.Join(out.Flush(), file.Close())
}
