package chart

import (
	"html/template"
	"iter"
	"slices"
	"time"

	"github.com/go-analyze/charts/chartdraw"

	"tarn/internal/web/format"
)

// Series is lines over time. The times ascend, and are shown in their own zone.
type Series struct {
	// Title is for screen readers.
	Title string
	Times []time.Time
	Lines []Line
	Band  *Band
	Marks []Mark
	// Filling is how many of the last points are of periods that have not ended.
	Filling int
	// Format writes a value. The default is format.Number.
	Format func(float64) string
	Size   Size
}

// Band shades a range at each time.
type Band struct {
	Name      string
	Low, High []float64
}

// Mark highlights the times from From up to To. Its Kind is "dip", "spike" or empty.
type Mark struct {
	From, To          time.Time
	Label, Link, Kind string
}

type placedMark struct {
	Mark
	Left, Width, Middle float64
}

// HTML draws the series.
func (s Series) HTML() (template.HTML, error) {
	if len(s.Times) == 0 {
		return newFigure(s.Title, s.Size, s.Format, 0, 1, nil).html()
	}
	xs := make([]float64, len(s.Times))
	for i, t := range s.Times {
		xs[i] = seconds(t)
	}
	left, right, scaled := xs[0], xs[len(xs)-1], s.Lines
	if left == right {
		left, right = left-1, right+1
	}
	if s.Band != nil {
		scaled = append(slices.Clone(scaled), Line{Values: s.Band.Low}, Line{Values: s.Band.High})
	}
	f := newFigure(s.Title, s.Size, s.Format, left, right, scaled)
	s.label(f, xs)
	classes := f.read(s.Lines)
	if s.Band != nil {
		s.Band.draw(f, xs)
	}
	for i, line := range slices.Backward(s.Lines) {
		s.draw(f, xs, line, classes[i])
	}
	return f.html()
}

func (s Series) label(f *figure, xs []float64) {
	first, last := s.Times[0], s.Times[len(xs)-1]
	grain, layout := last.Sub(first), "Mon, "+format.Day
	for i, t := range s.Times {
		if i > 0 {
			grain = min(grain, t.Sub(s.Times[i-1]))
		}
		if t.Second() != 0 {
			layout = "Mon, " + format.Clock + ":05"
		} else if !isMidnight(t) && layout == "Mon, "+format.Day {
			layout = "Mon, " + format.Clock
		}
	}
	f.timeTicks(first, last, grain)
	r := &f.Readout
	r.Notes = make([]string, len(xs))
	for i, t := range s.Times {
		r.Labels, r.X = append(r.Labels, t.Format(layout)), append(r.X, f.left(xs[i]))
		if i >= len(xs)-s.Filling {
			r.Notes[i] = "Still filling"
		}
	}
	for _, mark := range s.Marks {
		if mark.From.After(last) || mark.To.Before(first) {
			continue
		}
		// A point stands for the period that it begins, so a mark is centred on its points.
		left, right := max(f.left(seconds(mark.From.Add(-grain/2))), 0), min(f.left(seconds(mark.To.Add(-grain/2))), 100)
		f.Marks = append(f.Marks, placedMark{mark, left, max(right-left, 0.3), (left + right) / 2})
		for i, _ := slices.BinarySearch(xs, seconds(mark.From)); i < len(xs) && s.Times[i].Before(mark.To); i++ {
			r.Notes[i] = mark.Label
		}
	}
}

// runs yields the bounds of each stretch in which all the lists can be drawn.
func runs(length int, lists ...[]float64) iter.Seq2[int, int] {
	return func(yield func(from, to int) bool) {
		from := 0
		for i := 0; i <= length; i++ {
			if i < length && !slices.ContainsFunc(lists, func(values []float64) bool { return !drawable(valueAt(values, i)) }) {
				continue
			}
			if i > from && !yield(from, i) {
				return
			}
			from = i + 1
		}
	}
}

func (s Series) draw(f *figure, xs []float64, line Line, class string) {
	part := func(from, to int, style chartdraw.Style) {
		if to-from > 1 {
			chartdraw.Draw.LineSeries(f.renderer, canvas, f.x, f.y, style, chartdraw.ContinuousSeries{XValues: xs[from:to], YValues: line.Values[from:to]})
		}
	}
	style, complete := stroked(class), len(xs)-s.Filling
	if line.Comparison {
		complete = len(xs)
	} else if s.Band == nil && !slices.ContainsFunc(f.Readout.Lines, func(l readoutLine) bool { return l.Class == "c2" }) {
		style = filled(class + " area")
	}
	for from, to := range runs(len(xs), line.Values) {
		part(from, min(to, complete), style)
		part(max(from, complete-1), to, stroked(class+" filling"))
		if to-from == 1 {
			f.Dots = append(f.Dots, dot{f.left(xs[from]), f.top(line.Values[from]), class})
		}
	}
}

// bounds is a stretch of a band, as the library reads one.
type bounds struct{ xs, low, high []float64 }

func (b bounds) Len() int                                      { return len(b.xs) }
func (b bounds) GetBoundedValues(i int) (x, high, low float64) { return b.xs[i], b.high[i], b.low[i] }

func (b *Band) draw(f *figure, xs []float64) {
	r := readoutLine{Name: b.Name, Class: "band", Texts: slices.Repeat([]string{format.Missing}, len(xs)), Y: slices.Repeat([]float64{-1}, len(xs))}
	for from, to := range runs(len(xs), b.Low, b.High) {
		chartdraw.Draw.BoundedSeries(f.renderer, canvas, f.x, f.y, filled("band"), bounds{xs[from:to], b.Low[from:to], b.High[from:to]})
		for i := from; i < to; i++ {
			r.Texts[i] = f.format(b.Low[i]) + " to " + f.format(b.High[i])
		}
	}
	f.Readout.Lines = append(f.Readout.Lines, r)
}
