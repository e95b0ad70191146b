package web

import (
	"cmp"
	"fmt"
	"html/template"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"tarn/internal/app"
	"tarn/internal/engine"
	"tarn/internal/web/chart"
	"tarn/internal/web/format"
)

// A chart of a result has at most so many lines, and groups of bars.
const chartedLines, chartedBars = 8, 100

type drawing interface {
	HTML() (template.HTML, error)
}

// chartOf takes the first column for the axis and the later numbers for lines. A result of an axis, a name and a
// number has a line for each name. The chart is nil if there is nothing to draw, and the note says what it leaves out.
func chartOf(p *app.Preview) (_ drawing, note string) {
	var axis []engine.Cell
	var lines []chart.Line
	if len(p.Columns) == 3 && !isNumeric(p.Rows, 1) && isNumeric(p.Rows, 2) {
		axis, lines = pivot(p.Rows)
	}
	if lines == nil {
		for _, row := range p.Rows {
			axis = append(axis, row[0])
		}
		for i := 1; i < len(p.Columns); i++ {
			if isNumeric(p.Rows, i) {
				line := chart.Line{Name: p.Columns[i]}
				for _, row := range p.Rows {
					line.Values = append(line.Values, cellNumber(row[i]))
				}
				lines = append(lines, line)
			}
		}
	}
	if len(lines) == 0 {
		return nil, ""
	} else if len(lines) > chartedLines {
		lines, note = lines[:chartedLines], fmt.Sprintf("The chart has %d of %d series.", chartedLines, len(lines))
	}
	if series, ok := overTime(axis, lines); ok {
		return series, note
	}
	bars := chart.Bars{Title: "The result", Lines: lines, Size: chart.Large}
	if len(axis) > chartedBars {
		axis, note = axis[:chartedBars], note+fmt.Sprintf(" The chart has the first %d of %d labels.", chartedBars, len(axis))
		for i := range lines {
			lines[i].Values = lines[i].Values[:chartedBars]
		}
	}
	for _, cell := range axis {
		bars.Labels = append(bars.Labels, cellLabel(cell))
	}
	return bars, note
}

func cellLabel(cell engine.Cell) string {
	if cell.Kind == engine.Null {
		return "NULL"
	}
	return format.Clip(200, cell.Text)
}

func cellNumber(cell engine.Cell) float64 {
	if number, err := strconv.ParseFloat(cell.Text, 64); err == nil {
		return number
	}
	return math.NaN()
}

// pivot has the largest lines first. It gives nothing if a point has several values, or no name has several points.
func pivot(rows [][]engine.Cell) (axis []engine.Cell, lines []chart.Line) {
	points, totals := map[[2]engine.Cell]float64{}, map[engine.Cell]float64{}
	var names []engine.Cell
	for _, row := range rows {
		if !slices.Contains(axis, row[0]) {
			axis = append(axis, row[0])
		}
		if !slices.Contains(names, row[1]) {
			names = append(names, row[1])
		}
		value := cellNumber(row[2])
		if points[[2]engine.Cell(row)] = value; !math.IsNaN(value) {
			totals[row[1]] += math.Abs(value)
		}
	}
	if len(points) < len(rows) || len(names) == len(rows) {
		return nil, nil
	}
	slices.SortStableFunc(names, func(a, b engine.Cell) int { return cmp.Compare(totals[b], totals[a]) })
	for _, name := range names {
		line := chart.Line{Name: cellLabel(name), Values: slices.Repeat([]float64{math.NaN()}, len(axis))}
		for i, at := range axis {
			if value, ok := points[[2]engine.Cell{at, name}]; ok {
				line.Values[i] = value
			}
		}
		lines = append(lines, line)
	}
	return axis, lines
}

// overTime sorts the points by time. It fails unless the axis has only times, each of them once.
func overTime(axis []engine.Cell, lines []chart.Line) (s chart.Series, ok bool) {
	rows := map[int64]int{}
	times := make([]time.Time, len(axis))
	for i, cell := range axis {
		if times[i], ok = cellTime(cell); !ok {
			return s, false
		}
		rows[times[i].UnixMilli()] = i
	}
	s = chart.Series{Title: "The result", Size: chart.Large, Lines: make([]chart.Line, len(lines))}
	for _, instant := range slices.Sorted(maps.Keys(rows)) {
		s.Times = append(s.Times, times[rows[instant]])
		for n, line := range lines {
			s.Lines[n] = chart.Line{Name: line.Name, Values: append(s.Lines[n].Values, line.Values[rows[instant]])}
		}
	}
	return s, len(rows) == len(axis)
}

func cellTime(cell engine.Cell) (time.Time, bool) {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateOnly} {
		if t, err := time.Parse(layout, cell.Text); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}
