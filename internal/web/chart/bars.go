package chart

import (
	"html/template"

	"github.com/go-analyze/charts/chartdraw"
	"github.com/mattn/go-runewidth"
)

// Bars has a group of upright bars for each label, one for each line.
type Bars struct {
	// Title is for screen readers.
	Title  string
	Labels []string
	Lines  []Line
	// Format writes a value. The default is format.Number.
	Format func(float64) string
	Size   Size
}

// HTML draws the bars.
func (b Bars) HTML() (template.HTML, error) {
	groups := len(b.Labels)
	f := newFigure(b.Title, b.Size, b.Format, -0.5, float64(groups)-0.5, b.Lines)
	f.Blank = f.Blank || groups == 0
	f.Readout.Labels, f.Readout.Notes = b.Labels, make([]string, groups)
	for i, label := range b.Labels {
		f.Readout.X = append(f.Readout.X, f.left(float64(i)))
		if i%((groups+maxTicks-1)/maxTicks) == 0 {
			f.X = append(f.X, tick{f.left(float64(i)), runewidth.Truncate(label, 14, "…")})
		}
	}
	// A few bars stay slim.
	width := min(0.72, 0.07*float64(groups*len(b.Lines))) / float64(len(b.Lines))
	for n, class := range f.read(b.Lines) {
		var bars chartdraw.ContinuousSeries
		for i := range groups {
			if value := valueAt(b.Lines[n].Values, i); drawable(value) {
				bars.XValues = append(bars.XValues, float64(i)+width*(float64(n)-float64(len(b.Lines)-1)/2))
				bars.YValues = append(bars.YValues, value)
			}
			f.Readout.Lines[n].Y[i] = -1
		}
		chartdraw.Draw.HistogramSeries(f.renderer, canvas, f.x, f.y, filled(class+" column"), bars, max(2, int(width*extent)/max(groups, 1)))
	}
	return f.html()
}
