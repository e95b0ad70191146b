package main

import (
	"fmt"
	"io"
	"runtime"
	"time"

	"github.com/dustin/go-humanize"
)

// A figure is one row of the report.
type figure struct {
	name, tarn, peer, ratio string
	goal                    string // empty if the figure only informs
	met                     bool
}

// noGoal marks a figure that only informs.
const noGoal = 0

// faster compares times. The goal is how many times faster Tarn should be.
func faster(name string, tarn time.Duration, peerName string, peer time.Duration, goal float64) figure {
	ratio := float64(peer) / float64(tarn)
	f := figure{name: name, tarn: duration(tarn), peer: peerName + " " + duration(peer), ratio: fmt.Sprintf("%.2fx as fast", ratio)}
	return f.aiming(goal, "at least %gx", ratio >= goal)
}

// slower compares two of Tarn's own times. The goal is how many times as long the first may be.
func slower(name string, tarn time.Duration, baseName string, base time.Duration, goal float64) figure {
	ratio := float64(tarn) / float64(base)
	f := figure{name: name, tarn: duration(tarn), peer: baseName + " " + duration(base), ratio: fmt.Sprintf("%.2fx as long", ratio)}
	return f.aiming(goal, "at most %gx", ratio <= goal)
}

// smaller compares sizes. The goal is the percentage of the peer's that Tarn may take.
func smaller(name string, tarn int64, peerName string, peer int64, goal float64) figure {
	percent := 100 * float64(tarn) / float64(peer)
	f := figure{name: name, tarn: size(tarn), peer: peerName + " " + size(peer), ratio: fmt.Sprintf("%.0f%%", percent)}
	return f.aiming(goal, "at most %g%%", percent <= goal)
}

// under compares a peak of memory with the limit that every part of Tarn has.
func under(name string, tarn int64) figure {
	const limit = 1e9
	return figure{name: name, tarn: size(tarn), goal: "under " + size(limit), met: tarn < limit}
}

func (f figure) aiming(goal float64, format string, met bool) figure {
	if goal != noGoal {
		f.goal, f.met = fmt.Sprintf(format, goal), met
	}
	return f
}

func (f figure) String() string {
	verdict := ""
	if f.met {
		verdict = "met"
	} else if f.goal != "" {
		verdict = "**missed**"
	}
	return fmt.Sprintf("| %s | %s | %s | %s | %s | %s |", f.name, f.tarn, f.peer, f.ratio, f.goal, verdict)
}

func printHeading(w io.Writer, scale float64, runs int) {
	fmt.Fprintf(w, "%s/%s, %d cores, scale %g, best of %d\n\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), scale, runs)
	fmt.Fprintln(w, "| figure | Tarn | peer | ratio | goal | |")
	fmt.Fprintln(w, "|---|--:|--:|--:|---|---|")
}

func duration(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}

func size(bytes int64) string { return humanize.SIWithDigits(float64(bytes), 1, "B") }

func count(rows int) string { return humanize.Comma(int64(rows)) }
