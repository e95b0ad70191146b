package soak

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/state"
	"tarn/internal/storage"
)

// A gauge is something that must not keep growing.
type gauge struct {
	name string
	// noise is the rise over a run that means nothing.
	noise float64
	// settles is the warm-up that it needs. A shorter run only shows it.
	settles time.Duration
	read    func(sight) float64
}

// sight is the server and its lake at one moment.
type sight struct {
	metrics string
	server  []string // its folder in /proc
	workers []string
	files   []storage.Entry
}

const megabyte = 1 << 20

func (s *soak) gauges() []gauge {
	// The tables that clients feed fill their 100 snapshots, and the sweep passes a few times. Sketches, which commit
	// every three minutes, take far longer.
	const filled, allFilled = 10 * time.Minute, 6 * time.Hour
	const fed = "^tables/(events|impressions|clicks)/"
	metric := func(name string, unit float64) func(sight) float64 {
		return func(now sight) float64 {
			value, found := number(now.metrics, name)
			require.True(s, found, name)
			return value / unit
		}
	}
	return []gauge{
		{"goroutines", 20, 0, metric("go_goroutines", 1)},
		{"server's threads", 20, filled, func(now sight) float64 { return status(now.server[0], "Threads:") }},
		{"server's handles", 20, 0, func(now sight) float64 { return most(now.server, handles) }},
		{"a worker's handles", 20, 0, func(now sight) float64 { return most(now.workers, handles) }},
		{"workers", 4, 0, func(now sight) float64 { return float64(len(now.workers)) }},
		{"server's heap, MB", 16, filled, metric("go_memstats_next_gc_bytes", 2*megabyte)},
		{"server's memory, MB", 48, filled, func(now sight) float64 { return most(now.server, resident) }},
		{"a worker's memory, MB", 48, filled, func(now sight) float64 { return most(now.workers, resident) }},
		{"metadata, MB", 16, filled, size(fed + "metadata/")},
		{"metadata files", 600, filled, count(fed + "metadata/")},
		{"data files", 150, filled, count(fed + "data/")},
		{"files of all tables", 600, allFilled, count(`^tables/`)},
		{"stream and index files", 20, filled, count(`^(stream|ids)/`)},
		{"temporary files", 10, 0, count(`^(tmp|locks|servers)/`)},
		{"database, MB", 1, filled, size(`^tarn\.db$`)},
		{"database's log, MB", 4, filled, size(`^tarn\.db-wal$`)},
	}
}

func (s *soak) look() (now sight) {
	var err error
	now.metrics, err = s.server.Call(s.Context(), s.admin, "/metrics", nil)
	require.NoError(s, err)
	disk, err := storage.NewDisk(s.Lake)
	require.NoError(s, err)
	now.files, err = disk.List(".")
	require.NoError(s, err)
	now.server = []string{fmt.Sprint("/proc/", s.server.Process.Pid)}
	all, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range all {
		if status(process, "PPid:") == float64(s.server.Process.Pid) {
			now.workers = append(now.workers, process)
		}
	}
	return now
}

// hastenSweep lets the hour for which an unused file waits pass in two minutes. Else no shorter run would see one go.
func (s *soak) hastenSweep() {
	now := time.Now()
	_, err := s.db.Exec(`UPDATE tarn_unreferenced SET since = since - ? WHERE since BETWEEN ? AND ?`,
		int64(state.Grace.Seconds()), now.Add(-state.Grace).Unix(), now.Add(-2*time.Minute).Unix())
	require.NoError(s, err)
}

// number is the second word of the line that starts with a name.
func number(text, name string) (float64, bool) {
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 1 && words[0] == name {
			value, err := strconv.ParseFloat(words[1], 64)
			return value, err == nil
		}
	}
	return 0, false
}

// status gives 0 for a process that has just ended.
func status(process, name string) float64 {
	text, _ := os.ReadFile(filepath.Join(process, "status"))
	value, _ := number(string(text), name)
	return value
}

func resident(process string) float64 { return status(process, "RssAnon:") / 1024 }

func handles(process string) float64 {
	entries, _ := os.ReadDir(filepath.Join(process, "fd"))
	return float64(len(entries))
}

func most(processes []string, measure func(string) float64) (highest float64) {
	for _, process := range processes {
		highest = max(highest, measure(process))
	}
	return highest
}

func count(pattern string) func(sight) float64 {
	return total(pattern, func(storage.Entry) float64 { return 1 })
}

func size(pattern string) func(sight) float64 {
	return total(pattern, func(f storage.Entry) float64 { return float64(f.Size) / megabyte })
}

func total(pattern string, weigh func(storage.Entry) float64) func(sight) float64 {
	wanted := regexp.MustCompile(pattern)
	return func(now sight) (sum float64) {
		for _, f := range now.files {
			if wanted.MatchString(f.Name) {
				sum += weigh(f)
			}
		}
		return sum
	}
}
