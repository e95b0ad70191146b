// Duckdb is plain DuckDB as a peer of the benchmark. It is a program of its
// own so that generating data does not wait for DuckDB to be linked.
package main

import (
	"database/sql"
	"log"

	_ "github.com/duckdb/duckdb-go/v2"

	"tarn/bench/peer"
)

func main() {
	db, err := sql.Open("duckdb", "?autoinstall_known_extensions=false")
	if err != nil {
		log.Fatal(err)
	}
	db.SetMaxOpenConns(1) // so that a SET holds for later statements
	if _, err := db.Exec("SET TimeZone = 'UTC'"); err != nil {
		log.Fatal(err)
	}
	if err := peer.Serve(func(statement string) (peer.Rows, error) { return query(db, statement) }); err != nil {
		log.Fatal(err)
	}
}

func query(db *sql.DB, statement string) (peer.Rows, error) {
	rows, err := db.Query(statement)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	var answer peer.Rows
	for rows.Next() {
		row := make([]any, len(columns))
		for i := range row {
			row[i] = new(any)
		}
		if err := rows.Scan(row...); err != nil {
			return nil, err
		}
		answer = append(answer, row)
	}
	return answer, rows.Err()
}
