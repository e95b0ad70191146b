package main

import (
	"fmt"
	"strings"
	"time"

	"tarn/internal/sample"
)

const auctionRows = 1_000_000

// checkAuctions counts the distinct values and the nulls of every column.
func checkAuctions() string {
	var counts []string
	for _, c := range sample.AuctionColumns() {
		counts = append(counts, fmt.Sprintf("count(%[1]q), count(DISTINCT %[1]q)", c.Name))
	}
	return "SELECT app, sum(latency_ms), max(bid), " + strings.Join(counts, ", ") + " FROM auctions GROUP BY app ORDER BY app"
}

// auctionSchemas declares the columns to each peer.
func auctionSchemas() (structure, columns string) {
	types := map[sample.Kind]struct{ clickHouse, duckDB string }{
		sample.Text:     {"String", "VARCHAR"},
		sample.Category: {"String", "VARCHAR"},
		sample.Int:      {"Int32", "INTEGER"},
		sample.Float:    {"Float64", "DOUBLE"},
		sample.Bool:     {"Bool", "BOOLEAN"},
		sample.Time:     {"DateTime64(3, 'UTC')", "TIMESTAMP"},
	}
	var ch, duck []string
	for _, c := range sample.AuctionColumns() {
		declared := types[c.Kind]
		if c.NullShare > 0 {
			declared.clickHouse = "Nullable(" + declared.clickHouse + ")"
		}
		if c.Kind == sample.Category {
			declared.clickHouse = "LowCardinality(" + declared.clickHouse + ")"
		}
		ch = append(ch, fmt.Sprintf("%q %s", c.Name, declared.clickHouse))
		duck = append(duck, quote(c.Name)+": "+quote(declared.duckDB))
	}
	return strings.Join(ch, ", "), "{" + strings.Join(duck, ", ") + "}"
}

func (b *bench) loadAuctions(o sample.Options) (*table, error) {
	path, err := b.input("auctions", o)
	if err != nil {
		return nil, err
	}
	return b.load("auctions", path, o.Rows, "--user", "none")
}

// duckDBCopy times DuckDB as it writes the auctions that a table function reads as sorted, partitioned Parquet.
func (b *bench) duckDBCopy(reader string) (folder string, elapsed time.Duration, err error) {
	elapsed, err = b.best("DuckDB copies auctions", func() (time.Duration, error) {
		if folder, err = b.fresh("duckdb"); err != nil {
			return 0, err
		}
		result, err := b.bareDuckDB().last(fmt.Sprintf(`COPY (
			SELECT *, timestamp::DATE AS day FROM %s ORDER BY day, app, timestamp
			) TO %s (FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, PARTITION_BY (day))`, reader, quote(folder)))
		return result.Elapsed, err
	})
	return folder, elapsed, err
}

func auctionsSuite(b *bench) ([]figure, error) {
	o := sample.Options{Rows: b.scaled(auctionRows)}
	path, err := b.input("auctions", o)
	if err != nil {
		return nil, err
	}
	structure, columns := auctionSchemas()
	ch, clickHouseTime, err := b.clickHouseLoad("ClickHouse loads auctions",
		"CREATE TABLE auctions ("+structure+") ENGINE MergeTree ORDER BY (app, timestamp)",
		clickHouseInsert("auctions", path, structure))
	if err != nil {
		return nil, err
	}
	folder, duckDBTime, err := b.duckDBCopy(fmt.Sprintf("read_ndjson(%s, columns = %s)", quote(path), columns))
	if err != nil {
		return nil, err
	}

	auctions, err := b.loadAuctions(o)
	if err != nil {
		return nil, err
	}
	if err := auctions.agrees("ClickHouse", ch, checkAuctions()); err != nil {
		return nil, err
	}
	if err := auctions.agrees("DuckDB", b.duckDB("auctions", folder), checkAuctions()); err != nil {
		return nil, err
	}
	// Twice the faster peer is twice each of them.
	name := "Load " + count(o.Rows) + " auctions of 62 columns"
	return []figure{
		faster(name, auctions.loadTime, "ClickHouse", clickHouseTime, 2),
		faster(name, auctions.loadTime, "DuckDB to sorted Parquet", duckDBTime, 2),
	}, nil
}
