package main

import (
	"errors"
	"fmt"
	"hash/crc32"
	"log"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"time"

	"tarn/bench/peer"
	"tarn/internal/sample"
)

// A bench is what the suites of one run share.
type bench struct {
	work    string // kept between runs
	scratch string // removed after this run
	scale   float64
	runs    int
	built   map[string]string // the programs, by package
	prepare func(*exec.Cmd)   // if set, it changes each command

	shape    string // if set, the only one to measure
	appendix string // tables of their own, which follow the figures
}

func newBench(work string, scale float64, runs int) (*bench, error) {
	if work == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return nil, err
		}
		work = filepath.Join(cache, "tarn-bench")
	}
	if err := os.MkdirAll(work, 0o755); err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp(work, "run-")
	return &bench{work: work, scratch: scratch, scale: scale, runs: runs, built: map[string]string{}}, err
}

func (b *bench) close() {
	if err := os.RemoveAll(b.scratch); err != nil {
		log.Print(err)
	}
}

// fresh returns a path in the scratch folder at which nothing exists.
func (b *bench) fresh(name string) (string, error) {
	path := filepath.Join(b.scratch, name)
	return path, os.RemoveAll(path)
}

func (b *bench) scaled(rows int) int { return max(1, int(float64(rows)*b.scale)) }

// inputName follows the options and a taste of the output, so a changed generator misses what is kept.
func inputName(kind string, o sample.Options) (string, error) {
	taste, hash := o, crc32.NewIEEE()
	taste.Rows = 1000
	err := generators[kind](hash, taste)
	return fmt.Sprintf("%s-%d-%x", kind, o.Rows, hash.Sum(nil)), err
}

// input returns a file of sample data, generating it if no earlier run did.
func (b *bench) input(kind string, o sample.Options) (string, error) {
	name, err := inputName(kind, o)
	if err != nil {
		return "", err
	}
	extension := "jsonl"
	if strings.HasSuffix(kind, "-csv") {
		extension = "csv"
	}
	name += "." + extension
	path := filepath.Join(b.work, name)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	log.Print("generating ", name)
	partial, err := os.Create(filepath.Join(b.scratch, name))
	if err != nil {
		return "", err
	}
	// Syncing keeps the write-back out of the first measurement.
	if err := errors.Join(generators[kind](partial, o), partial.Sync(), partial.Close()); err != nil {
		return "", err
	}
	return path, os.Rename(partial.Name(), path)
}

// best returns the shortest time of the runs: noise only ever adds.
func (b *bench) best(what string, run func() (time.Duration, error)) (time.Duration, error) {
	shortest := time.Duration(math.MaxInt64)
	for range b.runs {
		elapsed, err := run()
		if err != nil {
			return 0, fmt.Errorf("%s: %w", what, err)
		}
		shortest = min(shortest, elapsed)
	}
	log.Printf("%s: %s", what, duration(shortest))
	return shortest, nil
}

// agree fails unless Tarn and a peer gave the same answer, and it has rows.
func agree(peerName string, ours, theirs peer.Rows) error {
	if len(ours) == 0 || len(ours) != len(theirs) {
		return fmt.Errorf("the answer has %d rows from Tarn and %d from %s", len(ours), len(theirs), peerName)
	}
	for i := range ours {
		if !reflect.DeepEqual(ours[i], theirs[i]) {
			return fmt.Errorf("row %d is %v from Tarn and %v from %s", i+1, ours[i], theirs[i], peerName)
		}
	}
	return nil
}
