package main

import (
	"fmt"
	"log"
	"slices"
	"strings"
	"time"

	"tarn/bench/peer"
)

// A workload is queries in which {COLUMN} stands for a value of that column.
type workload struct {
	name    string
	queries []string
	// sorts are the orders that somebody who knows the queries would try.
	sorts []string
}

var workloads = []workload{
	{"one app's dashboard", []string{
		"SELECT placement, count(*), max(bid) FROM auctions WHERE app = {app} GROUP BY 1 ORDER BY 1",
		"SELECT country, count(DISTINCT place) FROM auctions WHERE app = {app} AND placement = {placement} GROUP BY 1 ORDER BY 1",
	}, []string{"app,timestamp", "app,placement,timestamp", "timestamp"}},
	{"look-ups by id", []string{
		"SELECT id, app, publisher, country, bid FROM auctions WHERE id = {id}",
	}, []string{"app,timestamp", "id"}},
	{"reports for publishers", []string{
		"SELECT app, count(*), max(bid) FROM auctions WHERE publisher = {publisher} GROUP BY 1 ORDER BY 1",
		"SELECT exchange, count(DISTINCT id) FROM auctions WHERE publisher = {publisher} AND country = {country} GROUP BY 1 ORDER BY 1",
	}, []string{"app,timestamp", "publisher,timestamp", "country,publisher"}},
}

var triedPartitions = []string{"day", "day,placement", "day,bucket(8,id)"}

// adviceSuite runs each workload, asks for advice, and lets `tarn table try` set the advised layout against others.
func adviceSuite(b *bench) (figures []figure, err error) {
	for _, w := range workloads {
		auctions := b.largeAuctions()
		auctions.options.Days = b.scaled(30) // so that a day keeps its size
		t, err := b.lakeOf(auctions)
		if err != nil {
			return nil, err
		}
		if err := w.run(t); err != nil {
			return nil, err
		}
		f, err := w.judgeAdvice(t)
		if err != nil {
			return nil, err
		}
		figures = append(figures, f)
	}
	return figures, nil
}

// run fills the query log.
func (w workload) run(t *table) error {
	columns := []string{"id", "app", "placement", "publisher", "country"}
	// Asking the Parquet files keeps this query out of the table's log.
	info, err := t.show()
	if err != nil {
		return err
	}
	var values peer.Result
	if values, err = t.sql(fmt.Sprintf("SELECT %s FROM read_parquet(%s) WHERE country IS NOT NULL LIMIT 5",
		strings.Join(columns, ", "), quote(info.dataFolder()+"/*.parquet"))); err != nil {
		return err
	}
	for _, row := range values.Rows {
		for _, query := range w.queries {
			for i, column := range columns {
				query = strings.ReplaceAll(query, "{"+column+"}", quote(fmt.Sprint(row[i])))
			}
			if answer, err := t.sql(query); err != nil {
				return err
			} else if len(answer.Rows) == 0 {
				return fmt.Errorf("%s misses the row that its values are from", query)
			}
		}
	}
	return nil
}

type triedLayout struct {
	Partition, Sort []string
	Current         bool
	Milliseconds    float64 `json:"query_ms"`
}

func (l triedLayout) String() string {
	return fmt.Sprintf("[%s] by %s", strings.Join(l.Partition, ", "), strings.Join(l.Sort, ", "))
}

func (l triedLayout) elapsed() time.Duration { return timed{l.Milliseconds}.elapsed() }

func (w workload) judgeAdvice(t *table) (figure, error) {
	var advice triedLayout
	if _, err := t.tarn(&advice, "table", "advise", t.name); err != nil {
		return figure{}, err
	}
	// Files are as large in a slice of one day as in the whole table.
	args := []string{"table", "try", t.name, "--rows", "1"}
	for _, partition := range append(slices.Clip(triedPartitions), strings.Join(advice.Partition, ",")) {
		args = append(args, "--partition", partition)
	}
	for _, sort := range append(slices.Clip(w.sorts), strings.Join(advice.Sort, ",")) {
		args = append(args, "--sort", sort)
	}
	var tried struct{ Layouts []triedLayout }
	if _, err := t.tarn(&tried, args...); err != nil {
		return figure{}, err
	}
	best, advised := tried.Layouts[0], -1
	for i, l := range tried.Layouts {
		if log.Printf("%s, %s: %s", w.name, l, duration(l.elapsed())); l.Milliseconds < best.Milliseconds {
			best = l
		}
		if l.String() == advice.String() {
			advised = i
		}
	}
	if advised < 0 || best.Milliseconds == 0 {
		return figure{}, fmt.Errorf("the advice for %s, %s, was not measured", w.name, advice)
	}
	return slower(fmt.Sprintf("The advised layout for %s, %s", w.name, advice), tried.Layouts[advised].elapsed(),
		fmt.Sprintf("best of %d, %s,", len(tried.Layouts), best), best.elapsed(), 1.2), nil
}
