package main

import (
	"embed"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"time"

	"tarn/bench/peer"
)

// clickHouse returns an empty ClickHouse, which replaces the one before it.
// Its tables last from one call to the next.
func (b *bench) clickHouse() (engine, error) {
	data, err := b.fresh("clickhouse")
	if err != nil {
		return nil, err
	}
	return b.clickHouseIn(data)
}

func (b *bench) clickHouseIn(data string) (engine, error) {
	script, err := b.installClickHouse()
	return func(statements ...string) ([]peer.Result, error) {
		return converse(exec.Command("node", script, data), statements)
	}, err
}

//go:embed chdb/package.json chdb/peer.mjs
var chdbFiles embed.FS

func (b *bench) installClickHouse() (script string, err error) {
	const pkg = "chdb"
	if b.built[pkg] != "" {
		return b.built[pkg], nil
	}
	dir := filepath.Join(b.work, pkg)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	for _, name := range []string{"package.json", "peer.mjs"} {
		content, err := fs.ReadFile(chdbFiles, pkg+"/"+name)
		if err != nil {
			return "", err
		}
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o644); err != nil {
			return "", err
		}
	}
	log.Print("installing ClickHouse with npm")
	npm := exec.Command("npm", "install", "--prefix", dir, "--omit=dev", "--prefer-offline", "--no-audit", "--no-fund")
	if _, err := run(npm, nil); err != nil {
		return "", err
	}
	b.built[pkg] = filepath.Join(dir, "peer.mjs")
	return b.built[pkg], nil
}

// clickHouseLoad times the last statement on an empty ClickHouse, and returns that ClickHouse.
func (b *bench) clickHouseLoad(what string, statements ...string) (ch engine, best time.Duration, err error) {
	best, err = b.best(what, func() (time.Duration, error) {
		if ch, err = b.clickHouse(); err != nil {
			return 0, err
		}
		result, err := ch.last(statements...)
		return result.Elapsed, err
	})
	return ch, best, err
}

// clickHouseInsert reads JSON Lines of a declared structure, in which a dot is a level of nesting.
func clickHouseInsert(table, path, structure string) string {
	return "INSERT INTO " + table + " SELECT * FROM file(" + quote(path) + ", JSONEachRow, " + quote(structure) + `)
		SETTINGS input_format_import_nested_json = 1, max_insert_threads = ` + strconv.Itoa(runtime.NumCPU())
}

// clickHouseBytes returns the size of a table after some statements.
func clickHouseBytes(ch engine, table string, statements ...string) (int64, error) {
	result, err := ch.last(append(statements, "SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND table = "+quote(table))...)
	if err != nil {
		return 0, err
	}
	bytes, err := result.Rows.Number()
	log.Printf("ClickHouse stores %s in %s", table, size(int64(bytes)))
	return int64(bytes), err
}
