package query

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"io/fs"
	mathrand "math/rand/v2"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/zeebo/xxh3"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/rollup"
)

// Results are files, so that every process of a lake shares them. None is synced: a checksum tells a torn one.
const (
	resultsDir = lake.ResultsDir
	// maxResultBytes bounds one result, and maxResultsBytes all, give or take trimEvery.
	maxResultBytes  = 4 << 20
	maxResultsBytes = 256 << 20
	trimEvery       = 8 << 20
	// leastResultBytes is what any result counts as, which bounds their number.
	leastResultBytes = 64 << 10
	// resultLife is how long a result stays after it was made.
	resultLife = 48 * time.Hour
	cellBytes  = 24
)

// keptResult is a result, and how it was made.
type keptResult struct {
	Columns []string
	Rows    [][]engine.Cell
	Rollups []string
	Uses    []rollup.Use
}

func (k *keptResult) replay(sink engine.RowSink) error {
	err := sink.Begin(k.Columns)
	for i := 0; err == nil && i < len(k.Rows); i++ {
		err = sink.Row(k.Rows[i])
	}
	return err
}

// copyingSink passes a result on, and keeps it unless it grows too large.
type copyingSink struct {
	engine.RowSink
	kept  keptResult
	bytes int
}

func (c *copyingSink) Begin(columns []string) error {
	c.kept.Columns = columns
	return c.RowSink.Begin(columns)
}

func (c *copyingSink) Row(cells []engine.Cell) error {
	for _, cell := range cells {
		c.bytes += cellBytes + len(cell.Text)
	}
	if c.bytes <= maxResultBytes {
		c.kept.Rows = append(c.kept.Rows, slices.Clone(cells))
	}
	return c.RowSink.Row(cells)
}

// shelf is the folder of results as it was when a query began. If ForgetResults removes it meanwhile, it takes no more.
type shelf struct{ *os.Root }

// openShelf gives nil where results cannot be kept.
func openShelf(l *lake.Lake) *shelf {
	if l.DB() == nil {
		return nil
	}
	_ = os.Mkdir(l.Path(resultsDir), 0o700) // opening it tells
	root, err := os.OpenRoot(l.Path(resultsDir))
	if err != nil {
		return nil
	}
	return &shelf{root}
}

func (s *shelf) get(key string) *keptResult {
	const sumBytes = 8
	content, err := s.ReadFile(key)
	if err != nil || len(content) < sumBytes {
		return nil
	}
	content, sum := content[:len(content)-sumBytes], content[len(content)-sumBytes:]
	var kept keptResult
	if resultSum(key, content) != binary.LittleEndian.Uint64(sum) || gob.NewDecoder(bytes.NewReader(content)).Decode(&kept) != nil {
		return nil
	}
	return &kept
}

func resultSum(key string, content []byte) uint64 {
	return xxh3.HashSeed(content, xxh3.HashString(key))
}

// put gives up in silence, as on a full disk: the query has its answer.
func (s *shelf) put(key string, kept keptResult) {
	var content bytes.Buffer
	if gob.NewEncoder(&content).Encode(kept) != nil {
		return
	}
	draft := "draft-" + rand.Text()
	if s.WriteFile(draft, binary.LittleEndian.AppendUint64(content.Bytes(), resultSum(key, content.Bytes())), 0o600) != nil || s.Rename(draft, key) != nil {
		_ = s.Remove(draft)
	}
	// By chance, since no process knows what the others wrote.
	if mathrand.IntN(trimEvery) < max(content.Len(), leastResultBytes) {
		s.trim(time.Now(), maxResultsBytes)
	}
}

// trim keeps the newest results that fit.
func (s *shelf) trim(now time.Time, room int64) {
	entries, _ := fs.ReadDir(s.FS(), ".")
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := s.Lstat(entry.Name()); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, f := range files {
		if room -= max(f.Size(), leastResultBytes); room < 0 || now.Sub(f.ModTime()) > resultLife {
			_ = s.Remove(f.Name()) // another process may have been first
		}
	}
}

// ExpireResults removes the results that are too old or too many.
func ExpireResults(l *lake.Lake, now time.Time) {
	if root, err := os.OpenRoot(l.Path(resultsDir)); err == nil {
		defer root.Close()
		(&shelf{root}).trim(now, maxResultsBytes)
	}
}

// ForgetResults removes every kept result. No query that began before it keeps its own.
func ForgetResults(l *lake.Lake) (err error) {
	for range 100 {
		if err = os.RemoveAll(l.Path(resultsDir)); !errors.Is(err, syscall.ENOTEMPTY) { // a query has just added one
			break
		}
	}
	return err
}
