package audience

import (
	"time"

	"tarn/internal/query"
)

// DefaultMaxError is how far a bound may lie from the estimate, as a share of it.
const DefaultMaxError = 0.05

// Request asks about an audience.
type Request struct {
	Table      string
	Definition *Node
	// Scope is set for a stranger's request. With an app, every criterion is about that app alone.
	Scope *query.Scope
	Options
}

// Options say what to find out about an audience, and how.
type Options struct {
	// Exact counts the ids themselves.
	Exact bool
	// MaxError is the widest that bounds may be before a dearer way is taken. 0 means DefaultMaxError.
	MaxError float64
	// Budget, if not 0, is the time after which the bounds so far are the answer. It does not limit Exact.
	Budget time.Duration
	// AsOf is the day on which `last` ends, such as 2024-06-30. Empty means today.
	AsOf string
	// Timezone is the zone of the definition's days. Empty means the table's.
	Timezone string
	// NoCache neither reads nor keeps earlier results.
	NoCache bool
	// Engine names the engine that scans. Empty means that of the settings.
	Engine string

	// Nodes asks for the size of every node, and Explain for the steps taken.
	Nodes, Explain bool
	// By asks for a breakdown by a Period or by the values of a column.
	By string
	// Retention asks for a grid of cohorts by this period.
	Retention Period
	// History asks for the size at the end of each of the latest such periods.
	History Period
}

// Result is the size of an audience, and what else was asked for.
type Result struct {
	Size
	// Method is the dearest way that the answer took.
	Method    Method  `json:"method"`
	ElapsedMS float64 `json:"elapsed_ms"`
	// GoalMissed says that some bounds are wider than was asked. A note says why.
	GoalMissed bool `json:"goal_missed"`
	// Cached says that the whole answer was an earlier one.
	Cached bool `json:"cached"`
	// LinksAppliedUntil is as in the stats of SQL.
	LinksAppliedUntil time.Time `json:"links_applied_until,omitzero"`
	// Notes point out what the asker may not have meant, such as an event that never occurs.
	Notes []string `json:"notes"`

	Nodes     []NodeSize `json:"nodes,omitzero"`
	Breakdown []Part     `json:"breakdown,omitzero"`
	Retention []Cohort   `json:"retention,omitzero"`
	History   []Point    `json:"history,omitzero"`
	Explain   []string   `json:"explain,omitzero"`
}

// NodeSize is the size of one node on its own. Nodes are listed parents first, and the root has depth 0.
type NodeSize struct {
	Node  string `json:"node"`
	Depth int    `json:"depth"`
	Size
}

// Part is the members who had a matching event in one period, or with one value. A nil value is null.
type Part struct {
	Value *string `json:"value"`
	Size
}

// Cohort is the members whose first matching event was in one period.
type Cohort struct {
	Period string `json:"cohort"`
	// Active has those who had any event in that period, which is all of them, and in each later one.
	Active []Size `json:"active"`
}

// Point is the size that the audience had at the end of a day.
type Point struct {
	Day string `json:"day"`
	Size
}
