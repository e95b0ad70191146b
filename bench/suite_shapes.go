package main

import (
	"cmp"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"

	"tarn/internal/sample"
)

// A shape is app events in a form that nothing was tuned on.
type shape struct {
	name, kind string
	options    sample.Options // with the usual number of rows
	// more are the columns beyond those of plain events.
	more []column
}

type column struct{ name, sqlType string }

var shapes = []shape{
	{"one-app", "events", sample.Options{Rows: 100_000, Apps: 1}, nil},
	{"10000-apps", "events", sample.Options{Rows: 100_000, Apps: 10_000}, nil},
	{"one-day", "events", sample.Options{Rows: 100_000, Days: 1}, nil},
	{"ten-years", "events", sample.Options{Rows: 100_000, Days: 3650, Start: time.Date(2016, 1, 1, 0, 0, 0, 0, time.UTC)}, nil},
	{"unsorted", "events", sample.Options{Rows: 100_000, Shuffled: true}, nil},
	{"long-strings", "events-long", sample.Options{Rows: 20_000}, []column{{"message", "VARCHAR"}}},
	{"700-columns", "events-sparse", sample.Options{Rows: 10_000}, sparseColumns()},
}

func sparseColumns() (columns []column) {
	for i := range 700 {
		columns = append(columns, column{fmt.Sprint("field_", i), []string{"BIGINT", "VARCHAR"}[i%2]})
	}
	return columns
}

const tinyRows = 500

// A heat is the times of one operation on one input.
type heat struct {
	operation   string
	tarn, rival time.Duration
}

func (h heat) speed() float64 { return float64(h.rival) / float64(h.tarn) }

// A series is the heats of an operation on one shape, from the tiny input up.
type series []heat

// growth is from the usual input to ten times that, or 0 at a scale that has only the tiny one.
func (s series) growth() float64 {
	if len(s) < 3 {
		return 0
	}
	return float64(s[2].tarn) / float64(s[1].tarn)
}

func (s series) String() string {
	var cell []string
	for _, h := range s {
		format := "%.1f"
		if h.speed() < 0.95 {
			format = "**%.1f**"
		} else if h.speed() >= 9.95 {
			format = "%.0f"
		}
		cell = append(cell, fmt.Sprintf(format, h.speed()))
	}
	if s.growth() > 0 {
		cell = append(cell, fmt.Sprintf("(%.0f)", s.growth()))
	}
	return strings.Join(cell, " ")
}

// shapesSuite runs every operation on every shape, in three sizes, beside its nearest peer.
func shapesSuite(b *bench) ([]figure, error) {
	chosen := slices.DeleteFunc(slices.Clone(shapes), func(s shape) bool { return b.shape != "" && s.name != b.shape })
	measured := make([][]series, len(chosen)) // by shape and operation
	for i, s := range chosen {
		sizes := []int{tinyRows}
		if usual := b.scaled(s.options.Rows); usual > tinyRows {
			sizes = append(sizes, usual, 10*usual)
		}
		for _, rows := range sizes {
			heats, err := b.bestHeats(s, rows)
			if err != nil {
				return nil, fmt.Errorf("%s, %s rows: %w", s.name, count(rows), err)
			}
			if measured[i] == nil {
				measured[i] = make([]series, len(heats))
			}
			for operation, h := range heats {
				measured[i][operation] = append(measured[i][operation], h)
			}
		}
	}
	b.appendix += shapesTable(chosen, measured)
	return shapesFigures(chosen, measured), nil
}

func (b *bench) bestHeats(s shape, rows int) (best []heat, err error) {
	for range b.runs {
		log.Printf("%s, %s rows", s.name, count(rows))
		heats, err := b.race(s, rows)
		if err != nil {
			return nil, err
		}
		for i, h := range best {
			heats[i].tarn, heats[i].rival = min(h.tarn, heats[i].tarn), min(h.rival, heats[i].rival)
		}
		best = heats
	}
	return best, nil
}

func shapesTable(chosen []shape, measured [][]series) string {
	lines := []string{"| operation |", "|---|"}
	for _, s := range measured[0] {
		lines = append(lines, "| "+s[0].operation+" |")
	}
	for i, s := range chosen {
		lines[0], lines[1] = lines[0]+" "+s.name+" |", lines[1]+"--:|"
		for operation, heats := range measured[i] {
			lines[2+operation] += " " + heats.String() + " |"
		}
	}
	return "\nHow many times as fast as its peer Tarn is on a tiny input, the usual one and ten times that. In brackets, how many times as long the last takes as the usual one.\n\n" +
		strings.Join(lines, "\n") + "\n"
}

func shapesFigures(chosen []shape, measured [][]series) []figure {
	var all []heat
	steepest := series{}
	for i, s := range chosen {
		for _, heats := range measured[i] {
			heats = slices.Clone(heats)
			for size := range heats {
				heats[size].operation += ", " + s.name + ", " + []string{"tiny", "usual", "ten times"}[size]
			}
			if all = append(all, heats...); heats.growth() > steepest.growth() {
				steepest = heats
			}
		}
	}
	slices.SortFunc(all, func(a, b heat) int { return cmp.Compare(a.speed(), b.speed()) })
	behind, _ := slices.BinarySearchFunc(all, 1.0, func(h heat, speed float64) int { return cmp.Compare(h.speed(), speed) })
	figures := []figure{
		{name: "Operations on shapes that are slower than their peer", tarn: fmt.Sprintf("%d of %d", behind, len(all)), goal: "none", met: behind == 0},
		faster("The worst: "+all[0].operation, all[0].tarn, "its peer", all[0].rival, 1),
	}
	if len(steepest) > 0 {
		figures = append(figures, slower("The steepest growth: "+steepest[2].operation, steepest[2].tarn, "the usual input", steepest[1].tarn, 10))
	}
	return figures
}
