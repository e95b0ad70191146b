// Package chart draws time series and bars as SVG that fills its box and takes its colours from the page's style sheet.
//
// The library draws the data, with classes in place of the inline styles that the pages' policy forbids. That drawing
// is stretched. Axes and marks lie over it at positions in percent, so their text keeps its size at any width.
package chart

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"html/template"
	"math"
	"strings"
	"sync"

	"github.com/go-analyze/charts/chartdraw"

	"tarn/internal/web/format"
)

// Size is a chart's height.
type Size string

// The sizes. The default is Medium.
const (
	Small  Size = "small"
	Medium Size = "medium"
	Large  Size = "large"
)

// Line has one value for each time or label. NaN leaves a gap.
type Line struct {
	Name   string
	Values []float64
	// Comparison draws it grey and dashed, behind the others.
	Comparison bool
}

const (
	// extent is the width and the height of the library's drawing, whose coordinates are whole numbers.
	extent  = 10_000
	colours = 8
)

// A figure is the data of figure.html.
type figure struct {
	Title   string
	Size    Size
	Drawing template.HTML
	X, Y    []tick
	Marks   []placedMark
	Dots    []dot
	Readout readout
	// Blank is set if no value can be drawn.
	Blank bool

	renderer chartdraw.Renderer
	x, y     *chartdraw.ContinuousRange
	format   func(float64) string
}

// A tick is at a percentage of the plot, from the left or the top.
type tick struct {
	At    float64
	Label string
}

// A dot is a value without neighbours, which a line would not show.
type dot struct {
	X, Y  float64
	Class string
}

// A readout is what chart.js shows for the point under the pointer or the keyboard's cursor.
type readout struct {
	Labels []string      `json:"labels"`
	X      []float64     `json:"x"`
	Notes  []string      `json:"notes"`
	Lines  []readoutLine `json:"lines"`
}

type readoutLine struct {
	Name  string   `json:"name"`
	Class string   `json:"class"`
	Texts []string `json:"texts"`
	// Y is negative where there is no point.
	Y []float64 `json:"y"`
}

func (r readout) JSON() (string, error) {
	text, err := json.Marshal(r)
	return string(text), err
}

func newFigure(title string, size Size, formatter func(float64) string, left, right float64, lines []Line) *figure {
	f := &figure{Title: title, Size: cmp.Or(size, Medium), renderer: chartdraw.SVG(extent, extent), format: formatter}
	f.x = &chartdraw.ContinuousRange{Min: left, Max: right, Domain: extent}
	f.scaleValues(lines)
	if formatter == nil {
		f.format = format.Number
	}
	return f
}

func drawable(value float64) bool { return math.Abs(value) < 1e300 }

func valueAt(values []float64, i int) float64 {
	if i < 0 || i >= len(values) || !drawable(values[i]) {
		return math.NaN()
	}
	return values[i]
}

func (f *figure) left(x float64) float64 { return float64(f.x.Translate(x)) * 100 / extent }
func (f *figure) top(y float64) float64  { return float64(extent-f.y.Translate(y)) * 100 / extent }

var canvas = chartdraw.Box{Right: extent, Bottom: extent, IsSet: true}

// stroked and filled make the library draw. It writes only the class, to which it adds "stroke" or "fill".
func stroked(class string) chartdraw.Style {
	return chartdraw.Style{ClassName: class, StrokeColor: chartdraw.ColorBlack, StrokeWidth: 1}
}

func filled(class string) chartdraw.Style {
	style := stroked(class)
	style.FillColor = chartdraw.ColorBlack
	return style
}

// read adds the lines to the readout, and returns their classes.
func (f *figure) read(lines []Line) (classes []string) {
	coloured := 0
	for _, line := range lines {
		r := readoutLine{Name: line.Name, Class: "comparison"}
		if !line.Comparison {
			r.Class = fmt.Sprint("c", coloured%colours+1)
			coloured++
		}
		for i := range f.Readout.X {
			if value := valueAt(line.Values, i); drawable(value) {
				r.Texts, r.Y = append(r.Texts, f.format(value)), append(r.Y, f.top(value))
			} else {
				r.Texts, r.Y = append(r.Texts, format.Missing), append(r.Y, -1)
			}
		}
		f.Readout.Lines, classes = append(f.Readout.Lines, r), append(classes, r.Class)
	}
	return classes
}

//go:embed figure.html
var figureText string

var figureTemplate = sync.OnceValue(func() *template.Template { return template.Must(template.New("").Parse(figureText)) })

func (f *figure) html() (template.HTML, error) {
	var drawing, html strings.Builder
	if err := f.renderer.Save(&drawing); err != nil {
		return "", err
	}
	// The drawing has only numbers and this package's classes.
	f.Drawing = template.HTML(strings.Replace(drawing.String(), "<svg ", `<svg class="chart-drawing" preserveAspectRatio="none" aria-hidden="true" `, 1))
	err := figureTemplate().Execute(&html, f)
	return template.HTML(html.String()), err
}
