package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"path/filepath"

	"tarn/internal/sample"
)

// A dataset is rows that take too long to generate and load in every run. Each engine's copy stays in the work folder.
type dataset struct {
	kind      string // of generator, and the table's name
	options   sample.Options
	loadFlags []string
	// structure and order declare the table to ClickHouse.
	structure, order string
}

const largeAuctionRows = 20_000_000

// largeAuctions are 20M auctions at scale 1.
func (b *bench) largeAuctions() dataset {
	structure, _ := auctionSchemas()
	return dataset{
		kind: "auctions", options: sample.Options{Rows: b.scaled(largeAuctionRows)}, loadFlags: []string{"--user", "none"},
		structure: structure, order: "app, timestamp",
	}
}

// lakeOf returns the dataset in a new lake, which the suite may change.
func (b *bench) lakeOf(d dataset) (*table, error) {
	lake, err := b.copyOfDataset(d, "lake", func(dir string) error {
		return (&table{bench: b, name: d.kind, lake: dir}).stream(d.kind, d.options, d.loadFlags...)
	})
	return &table{bench: b, name: d.kind, lake: lake}, err
}

// clickHouseOf returns the dataset as one merged part of a MergeTree in a new ClickHouse, which the suite may change.
func (b *bench) clickHouseOf(d dataset) (engine, error) {
	data, err := b.copyOfDataset(d, "clickhouse", func(dir string) error {
		t, err := b.lakeOf(d)
		if err != nil {
			return err
		}
		info, err := t.show()
		if err != nil {
			return err
		}
		ch, err := b.clickHouseIn(dir)
		if err != nil {
			return err
		}
		log.Printf("ClickHouse loads %s %s", count(d.options.Rows), d.kind)
		_, err = ch( // the parts that a merge replaces would otherwise be kept too
			fmt.Sprintf("CREATE TABLE %s (%s) ENGINE MergeTree ORDER BY (%s) SETTINGS old_parts_lifetime = 0", d.kind, d.structure, d.order),
			fmt.Sprintf("INSERT INTO %s SELECT * FROM file(%s, Parquet, %s)", d.kind, quote(filepath.Join(info.dataFolder(), "*.parquet")), quote(d.structure)),
			"OPTIMIZE TABLE "+d.kind+" FINAL")
		return err
	})
	if err != nil {
		return nil, err
	}
	return b.clickHouseIn(data)
}

func (b *bench) copyOfDataset(d dataset, engineName string, fill func(dir string) error) (string, error) {
	name, err := inputName(d.kind, d.options)
	if err != nil {
		return "", err
	}
	return b.copyOfKept(name+"."+engineName, fill)
}

// copyOfKept copies a folder that fill made in this run or an earlier one.
func (b *bench) copyOfKept(name string, fill func(dir string) error) (string, error) {
	kept := filepath.Join(b.work, name)
	if _, err := os.Stat(kept); err != nil {
		partial := filepath.Join(b.scratch, name)
		if err := fill(partial); err != nil {
			return "", err
		}
		if err := os.Rename(partial, kept); err != nil && !errors.Is(err, fs.ErrExist) { // another run may have been first
			return "", err
		}
	}
	dir, err := os.MkdirTemp(b.scratch, name+"-")
	if err != nil {
		return "", err
	}
	return dir, linkTree(kept, dir)
}

// linkTree copies a folder. It links the files of rows, which neither engine ever changes.
func linkTree(from, to string) error {
	return fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		source, target := filepath.Join(from, name), filepath.Join(to, name)
		switch extension := filepath.Ext(name); {
		case err != nil:
			return err
		case entry.IsDir():
			return os.MkdirAll(target, 0o755)
		case extension == ".parquet" || extension == ".ids" || extension == ".bin" || entry.Type() == fs.ModeSymlink:
			return os.Link(source, target)
		}
		content, err := os.ReadFile(source)
		return errors.Join(err, os.WriteFile(target, content, 0o644))
	})
}

// stream pipes sample data into the table.
func (t *table) stream(kind string, o sample.Options, flags ...string) error {
	cmd, err := t.bench.command("cmd/tarn", append([]string{"load", t.name, "-", "--lake", t.lake, "--format", "json"}, flags...)...)
	if err != nil {
		return err
	}
	log.Printf("Tarn loads %s %s as they are generated", count(o.Rows), kind)
	rows, out := io.Pipe()
	go func() { out.CloseWithError(generators[kind](out, o)) }()
	cmd.Stdin = rows
	var loaded struct{ Rows int }
	used, err := run(cmd, &loaded)
	if t.peakMemory = used.peakMemory; err == nil && loaded.Rows != o.Rows {
		err = fmt.Errorf("%d rows were loaded of %d", loaded.Rows, o.Rows)
	}
	return errors.Join(err, rows.Close())
}
