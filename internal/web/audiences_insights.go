package web

import (
	"cmp"
	"math"
	"slices"
	"time"

	"tarn/internal/audience"
	"tarn/internal/web/chart"
	"tarn/internal/web/draft"
)

// An insight is one tab beside the builder.
type insight struct {
	draft.Choice
	show func(*builder, *visit) error
}

var insights = []insight{
	{draft.Choice{Value: "overlap", Label: "Overlap"}, (*builder).showOverlap},
	{draft.Choice{Value: "history", Label: "Over time"}, (*builder).showHistory},
	{draft.Choice{Value: "breakdown", Label: "Breakdown"}, (*builder).showBreakdown},
	{draft.Choice{Value: "retention", Label: "Retention"}, (*builder).showRetention},
	{draft.Choice{Value: "yaml", Label: "YAML"}, nil}, // it comes with the page
}

// Insights are the tabs.
func (*builder) Insights() []insight { return insights }

// Insight is the open tab.
func (b *builder) Insight() insight {
	return insights[max(0, slices.IndexFunc(insights, func(i insight) bool { return i.Value == b.Param("tab") }))]
}

func showInsight(v *visit) error {
	b, err := openBuilder(v)
	if err != nil {
		return err
	}
	if b.Insight().show == nil {
		return invalid("This tab has nothing to load.")
	}
	return inPlainWords(b.Insight().show(b, v))
}

func (b *builder) ask(v *visit, term *draft.Term, change func(*audience.Options)) (audience.Result, error) {
	options := b.options()
	change(&options)
	return v.Node.Workers.AudienceSize(v.Context(), v.Scope, b.Table, term.YAML(), options)
}

// Every is the period of the history or the grid.
func (b *builder) Every() string {
	if b.Param("tab") == "retention" {
		return cmp.Or(b.Param("every"), string(audience.Week))
	}
	return cmp.Or(b.Param("every"), string(audience.Day))
}

// Periods are the choices of Every.
func (*builder) Periods() draft.Choices {
	return draft.Choices{{Value: "day", Label: "Day"}, {Value: "week", Label: "Week"}, {Value: "month", Label: "Month"}}
}

// By is what the breakdown is by.
func (b *builder) By() string {
	return cmp.Or(b.Param("by"), b.Def.Roles.App, b.Def.Roles.Event, string(audience.Week))
}

type overlapPicture struct {
	Circles []overlapCircle
	Regions []overlapRegion
	Others  int
	// Outside is set if all the circles are exclusions.
	Outside bool
}

type overlapCircle struct {
	draft.Circle
	Letter, Words  string
	LabelX, LabelY float64
}

type overlapRegion struct {
	audience.Size
	In, Out []string // letters
	Counts  bool
	Share   float64 // of the largest
}

func (b *builder) showOverlap(v *visit) error {
	const width, height, margin = 360, 200, 24
	o := b.Root.Overlap()
	if len(o.Parts) < 2 {
		return v.fragment("audiences_insights", "overlap", nil)
	}
	term := o.Term()
	// Often a region is empty or nearly so, and to say that within 5% would take a scan.
	result, err := b.ask(v, term, func(options *audience.Options) { options.Nodes, options.MaxError = true, anyError })
	if err != nil {
		return err
	}
	sizes, picture, largest := term.Sizes(result.Nodes), overlapPicture{Others: o.Others, Outside: o.Counts(0)}, int64(0)
	circles := o.Circles(sizes, width, height)
	for i, c := range circles {
		// A letter stands just outside its circle, in a direction of its own.
		angle := []float64{-2.5, -0.64, 2.2}[i]
		picture.Circles = append(picture.Circles, overlapCircle{
			Circle: c, Letter: letter(i), Words: o.Parts[i].Words(),
			LabelX: c.X + (c.R+margin/2)*math.Cos(angle), LabelY: c.Y + (c.R+margin/2)*math.Sin(angle),
		})
	}
	for _, size := range sizes {
		largest = max(largest, size.Estimate)
	}
	for number := 1; number < o.Regions(); number++ {
		region := overlapRegion{Size: sizes[number], Counts: o.Counts(number), Share: shareOf(sizes[number], largest)}
		for i := range o.Parts {
			if number>>i&1 == 1 {
				region.In = append(region.In, letter(i))
			} else {
				region.Out = append(region.Out, letter(i))
			}
		}
		picture.Regions = append(picture.Regions, region)
	}
	slices.SortStableFunc(picture.Regions, func(x, y overlapRegion) int { return len(x.In) - len(y.In) })
	return v.fragment("audiences_insights", "overlap", picture)
}

func (b *builder) showHistory(v *visit) error {
	result, err := b.ask(v, b.Root.Definition(), func(o *audience.Options) { o.History = audience.Period(b.Every()) })
	if err != nil {
		return err
	} else if len(result.History) == 0 {
		return v.fragment("audiences_insights", "nobody", nil)
	}
	series, users, band := chart.Series{Title: "Users in the audience", Size: chart.Medium}, chart.Line{Name: "Users"}, &chart.Band{Name: "95% range"}
	for _, point := range result.History {
		day, err := time.Parse(time.DateOnly, point.Day)
		if err != nil {
			return err
		}
		series.Times, users.Values = append(series.Times, day), append(users.Values, float64(point.Estimate))
		band.Low, band.High = append(band.Low, float64(point.Lower)), append(band.High, float64(point.Upper))
		if !point.Exact {
			series.Band = band
		}
	}
	series.Lines = []chart.Line{users}
	return v.fragment("audiences_insights", "history", series)
}

type audienceShare struct {
	audience.Size
	Value *string
	// Share is of the audience or cohort, and Shade of the largest that is shown.
	Share, Shade float64
}

// Percent is for cells that have no room for decimals.
func (s audienceShare) Percent() float64 { return 100 * s.Share }

func (b *builder) showBreakdown(v *visit) error {
	const listed = 50
	result, err := b.ask(v, b.Root.Definition(), func(o *audience.Options) { o.By = b.By() })
	if err != nil {
		return err
	} else if len(result.Breakdown) == 0 {
		return v.fragment("audiences_insights", "nobody", nil)
	}
	if b.Periods().Label(b.By()) != "" {
		bars, users := chart.Bars{Title: "Members with a matching event, by " + b.By(), Size: chart.Medium}, chart.Line{Name: "Users"}
		for _, part := range result.Breakdown {
			bars.Labels, users.Values = append(bars.Labels, *part.Value), append(users.Values, float64(part.Estimate))
		}
		bars.Lines = []chart.Line{users}
		return v.fragment("audiences_insights", "periods", bars)
	}
	var breakdown struct {
		Parts []audienceShare
		Cut   bool
	}
	for _, part := range result.Breakdown[:min(listed, len(result.Breakdown))] {
		breakdown.Parts = append(breakdown.Parts, audienceShare{part.Size, part.Value, shareOf(part.Size, result.Estimate), shareOf(part.Size, result.Breakdown[0].Estimate)})
	}
	breakdown.Cut = len(result.Breakdown) > listed
	return v.fragment("audiences_insights", "breakdown", breakdown)
}

type retentionGrid struct {
	Every   string
	Columns []int
	Cohorts []retentionCohort
}

type retentionCohort struct {
	Period string
	Size   audience.Size
	Later  []audienceShare
}

func (b *builder) showRetention(v *visit) error {
	result, err := b.ask(v, b.Root.Definition(), func(o *audience.Options) { o.Retention = audience.Period(b.Every()) })
	if err != nil {
		return err
	}
	grid, highest := retentionGrid{Every: b.Every()}, math.SmallestNonzeroFloat64
	for _, c := range result.Retention {
		if c.Active[0].Upper == 0 {
			continue
		}
		cohort := retentionCohort{Period: c.Period, Size: c.Active[0]}
		for i, active := range c.Active[1:] {
			share := shareOf(active, cohort.Size.Estimate)
			cohort.Later, highest = append(cohort.Later, audienceShare{Size: active, Share: share}), max(highest, share)
			if i == len(grid.Columns) {
				grid.Columns = append(grid.Columns, i+1)
			}
		}
		grid.Cohorts = append(grid.Cohorts, cohort)
	}
	if grid.Cohorts == nil {
		return v.fragment("audiences_insights", "nobody", nil)
	}
	for _, cohort := range grid.Cohorts {
		for i := range cohort.Later {
			cohort.Later[i].Shade = cohort.Later[i].Share / highest
		}
	}
	return v.fragment("audiences_insights", "retention", grid)
}
