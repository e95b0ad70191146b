// Package sample generates app events and ad auctions for demos, tests and
// benchmarks.
//
// A row is a pure function of the options and its number. So any amount
// streams in constant memory, and a shuffled output holds exactly the rows of
// the ordered one.
package sample

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"math"
	"math/big"
	"math/bits"
	"time"
)

// Options say what to generate. Every zero field but Rows has a default.
type Options struct {
	Rows     int
	Seed     uint64
	Start    time.Time // the earliest time; default 2025-01-01 UTC
	Days     int       // the span of the times; default 30
	Apps     int       // default 10 for events, 25 for auctions
	Users    int       // the population, of which some never appear; default a tenth of Rows
	Shuffled bool      // scatter the rows, instead of writing them as they would arrive
}

const day = 24 * time.Hour

func (o Options) withDefaults(apps int) (Options, error) {
	if min(o.Rows, o.Days, o.Apps, o.Users) < 0 {
		return o, errors.New("rows, days, apps and users cannot be negative")
	}
	if o.Start.IsZero() {
		o.Start = time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)
	}
	o.Days = cmp.Or(o.Days, 30)
	o.Apps = cmp.Or(o.Apps, apps)
	o.Users = cmp.Or(o.Users, o.Rows/10+1)
	return o, nil
}

// A row is what one line is drawn from.
type row struct {
	dice     dice
	time     time.Time
	progress float64 // how far through the span the row arrived, from 0 to 1
	user     dice    // rolls the same for every row of one user
}

// write streams o.Rows lines, each made by appendLine.
func (o Options) write(w io.Writer, appendLine func([]byte, *row) []byte) error {
	out := bufio.NewWriterSize(w, 1<<20)
	step := uint64(1)
	if o.Shuffled {
		step = scatteringStep(o.Rows)
	}
	var r row
	var line []byte
	for i := range uint64(o.Rows) {
		hi, lo := bits.Mul64(i, step)
		r = o.row(bits.Rem64(hi, lo, uint64(o.Rows)))
		line = append(appendLine(line[:0], &r), '\n')
		if _, err := out.Write(line); err != nil {
			return err
		}
	}
	return out.Flush()
}

func (o Options) row(number uint64) row {
	const (
		lateShare = 0.01
		maxDelay  = 3 * day
	)
	r := row{dice: newDice(o.Seed, number)}
	r.progress = (float64(number) + r.dice.float()) / float64(o.Rows)
	r.user = newDice(^o.Seed, uint64(r.dice.skewed(o.Users)))

	// The sine slows the clock at noon, which crowds rows there, and never reverses it.
	days := r.progress * float64(o.Days)
	days += 0.5 * math.Sin(2*math.Pi*days) / (2 * math.Pi)
	elapsed := time.Duration(days * float64(day))
	if r.dice.chance(lateShare) {
		elapsed -= time.Duration(r.dice.skewed(int(min(elapsed, maxDelay))))
	}
	r.time = o.Start.Add(elapsed).UTC()
	return r
}

// scatteringStep returns a step that visits each of n rows once (it is coprime
// to n) and puts neighbours far apart (it is near n over the golden ratio).
func scatteringStep(n int) uint64 {
	step := int64(float64(n)/math.Phi) + 1
	for n > 0 && new(big.Int).GCD(nil, nil, big.NewInt(step), big.NewInt(int64(n))).Int64() != 1 {
		step++
	}
	return uint64(step)
}

func appendTime(b []byte, t time.Time) []byte {
	return t.AppendFormat(b, "2006-01-02T15:04:05.000Z")
}
