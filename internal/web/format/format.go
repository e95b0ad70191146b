// Package format writes numbers and times for people to read.
package format

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

// Layouts for time.Format.
const (
	Day   = "Jan 2, 2006"
	Clock = "Jan 2, 15:04"
)

// Missing stands for what is not a finite number.
const Missing = "–"

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

// round keeps so many significant digits.
func round(x float64, digits int) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'e', digits-1, 64), 64)
	return rounded
}

// Number groups thousands and keeps two decimals, or three significant digits of a number below one: 12,345.68, 0.00123.
func Number(x float64) string {
	switch size := math.Abs(x); {
	case !finite(x):
		return Missing
	case size == 0:
		return "0"
	case size < 1e-6 || size >= 1e18:
		return strconv.FormatFloat(x, 'g', 3, 64)
	case size < 1:
		return humanize.Commaf(round(x, 3))
	case size < 1e13:
		x = math.Round(x*100) / 100
	}
	return humanize.Commaf(x)
}

// Compact keeps three significant digits: 12.3K.
func Compact(x float64) string { return scaled(x, "", "K", "M", "B", "T") }

// Bytes uses powers of 1,000: 12.3 MB.
func Bytes(x float64) string { return scaled(x, " B", " kB", " MB", " GB", " TB", " PB") }

func scaled(x float64, units ...string) string {
	if !finite(x) {
		return Missing
	}
	for x = round(x, 3); math.Abs(x) >= 1000 && len(units) > 1; units = units[1:] {
		x /= 1000
	}
	return Number(x) + units[0]
}

// Percent writes a share: 12.3%. It never rounds to none or all.
func Percent(share float64) string {
	switch size := math.Abs(share); {
	case !finite(share):
		return Missing
	case size > 0 && size < 0.01:
		return Number(round(100*share, 2)) + "%"
	case share > 0.999 && share < 1:
		return "99.9%"
	}
	return Number(math.Round(1000*share)/10) + "%"
}

// Change writes a relative change with its sign: +12.3%.
func Change(share float64) string {
	text := Percent(math.Round(1000*share) / 1000)
	if finite(share) && share >= 0.0005 {
		return "+" + text
	}
	return strings.Replace(text, "-", "−", 1)
}

// Plural counts a noun: 1 user, 1,200 users, 2 queries.
func Plural(n float64, noun string) string {
	if stem, ok := strings.CutSuffix(noun, "ry"); n != 1 && ok {
		noun = stem + "ries"
	} else if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}

// Duration uses one unit: 3.2 ms, 45 s, 12 min, 5 h, 3 days.
func Duration(d time.Duration) string {
	in := func(unit time.Duration) float64 { return float64(d) / float64(unit) }
	switch {
	case d < 100*time.Millisecond:
		return Number(round(in(time.Millisecond), 2)) + " ms"
	case d < time.Second:
		return fmt.Sprint(d.Milliseconds(), " ms")
	case d < time.Minute:
		return Number(round(d.Seconds(), 2)) + " s"
	case d < time.Hour:
		return fmt.Sprint(int(d.Minutes()), " min")
	case d < 48*time.Hour:
		return Number(round(d.Hours(), 2)) + " h"
	}
	return Plural(math.Floor(in(24*time.Hour)), "day")
}

// Ago says how far a time is from now: 5 min ago, in 3 h, never.
func Ago(t time.Time) string {
	switch d := time.Since(t).Truncate(time.Second); {
	case t.IsZero():
		return "never"
	case d == 0:
		return "just now"
	case d < 0:
		return "in " + Duration(-d)
	default:
		return Duration(d) + " ago"
	}
}

// Sentence begins a text with a capital.
func Sentence(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if upper := unicode.ToUpper(first); upper != first {
		return string(upper) + text[size:]
	}
	return text
}

// Clip keeps so many characters of a text, and marks the cut.
func Clip(characters int, text string) string {
	for i := range text {
		if characters--; characters < 0 {
			return text[:i] + "…"
		}
	}
	return text
}
