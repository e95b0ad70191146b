package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"tarn/internal/sample"
)

// formatsSuite loads the auctions from CSV and from Parquet.
func formatsSuite(b *bench) (figures []figure, err error) {
	o := sample.Options{Rows: b.scaled(auctionRows)}
	csv, err := b.input("auctions-csv", o)
	if err != nil {
		return nil, err
	}
	_, columns := auctionSchemas()
	readCSV := fmt.Sprintf("read_csv(%s, header = true, auto_detect = false, columns = %s)", quote(csv), columns)
	parquet := filepath.Join(b.scratch, "auctions.parquet")
	if _, err := b.bareDuckDB().last(fmt.Sprintf("COPY (FROM %s) TO %s", readCSV, quote(parquet))); err != nil {
		return nil, err
	}
	for _, c := range []struct{ format, path, reader string }{{"CSV", csv, readCSV}, {"Parquet", parquet, "read_parquet(" + quote(parquet) + ")"}} {
		folder, peerTime, err := b.duckDBCopy(c.reader)
		if err != nil {
			return nil, err
		}
		auctions, err := b.load("auctions", c.path, o.Rows, "--user", "none")
		if err != nil {
			return nil, err
		}
		if err := auctions.agrees("DuckDB", b.duckDB("auctions", folder), checkAuctions()); err != nil {
			return nil, err
		}
		figures = append(figures, faster("Load "+count(o.Rows)+" auctions from "+c.format, auctions.loadTime, "DuckDB to sorted Parquet", peerTime, 1))
	}
	return figures, nil
}

// untidySuite compares the time per byte of awkward JSON with that of the tidy events.
func untidySuite(b *bench) (figures []figure, err error) {
	o := sample.Options{Rows: b.scaled(2_000_000)}
	var tidy time.Duration
	for _, kind := range []string{"events", "events-shuffled-keys", "events-escapes", "events-sparse"} {
		path, err := b.input(kind, o)
		if err != nil {
			return nil, err
		}
		events, err := b.load("events", path, o.Rows)
		if err != nil {
			return nil, err
		}
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		if perGB := time.Duration(float64(events.loadTime) * 1e9 / float64(info.Size())); kind == "events" {
			tidy = perGB
		} else {
			figures = append(figures, slower("Load "+kind+", per GB", perGB, "tidy events", tidy, 2))
		}
	}
	return figures, nil
}

// smallFilesSuite loads the events from many files and from one.
func smallFilesSuite(b *bench) ([]figure, error) {
	const rowsPerFile = 50
	o := sample.Options{Rows: b.scaled(eventRows)}
	path, err := b.input("events", o)
	if err != nil {
		return nil, err
	}
	folder := path + ".split"
	if _, err := os.Stat(folder); err != nil {
		partial := filepath.Join(b.scratch, "split")
		if err := errors.Join(split(path, partial, rowsPerFile), os.Rename(partial, folder)); err != nil {
			return nil, errors.Join(err, os.RemoveAll(folder))
		}
	}
	one, err := b.load("events", path, o.Rows)
	if err != nil {
		return nil, err
	}
	want, err := one.sql(checkEvents)
	if err != nil {
		return nil, err
	}
	many, err := b.load("events", folder, o.Rows)
	if err != nil {
		return nil, err
	}
	got, err := many.sql(checkEvents)
	if err != nil {
		return nil, err
	}
	name := fmt.Sprintf("Load %s events from %s files", count(o.Rows), count(o.Rows/rowsPerFile))
	return []figure{slower(name, many.loadTime, "one file", one.loadTime, 2)}, agree("one file", got.Rows, want.Rows)
}

// split deals a file's lines out to small files, a thousand to a folder.
func split(path, folder string, linesPerFile int) error {
	in, err := os.Open(path)
	if err != nil {
		return err
	}
	defer in.Close()
	lines := bufio.NewScanner(in)
	for file := 0; ; file++ {
		var text []byte
		for n := 0; n < linesPerFile && lines.Scan(); n++ {
			text = append(append(text, lines.Bytes()...), '\n')
		}
		if text == nil {
			return lines.Err()
		}
		name := filepath.Join(folder, fmt.Sprintf("%03d", file/1000), fmt.Sprintf("%06d.jsonl", file))
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, text, 0o644)); err != nil {
			return err
		}
	}
}
