package schema

// The limits on views and dashboards. docs/pages.md states them for users.
const (
	// MaxViewMeasures and MaxViewLists bound the work of one redraw.
	MaxViewMeasures = 12
	MaxViewLists    = 24
	// MaxViewFilters and MaxFilterValues bound a query's text.
	MaxViewFilters  = 50
	MaxFilterValues = 1000
	// MaxListValues bounds a top list. SQL gives more.
	MaxListValues = 1000
	// MaxSeriesPoints holds the minutes of two weeks, and the hours of two years.
	MaxSeriesPoints = 25_000
	// MaxDashboardViews bounds the queries of one dashboard.
	MaxDashboardViews = 50
	// MaxTitleLength bounds the name of a dashboard or of a saved view, in characters.
	MaxTitleLength = 200
)
