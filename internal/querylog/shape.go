// Package querylog keeps what a lake's queries looked like, what they read and how long they took. It keeps none of
// their values.
package querylog

import (
	"strconv"
	"strings"
	"time"

	"tarn/internal/rollup"
)

// Shape is all the runs of queries that differ only in their literals.
type Shape struct {
	ID string `json:"id"`
	Form
	Reads []TableRead `json:"reads"`

	Runs       int64 `json:"runs"`
	RollupRuns int64 `json:"rollup_runs"`
	CachedRuns int64 `json:"cached_runs"`
	// Elapsed is the total of all runs.
	Elapsed time.Duration `json:"-"`
	First   time.Time     `json:"first"`
	Last    time.Time     `json:"last"`
}

// Form is a query without its values.
type Form struct {
	// SQL has $1, $2 and so on for the literals. It is empty for a query that is too long, or whose names may be values.
	SQL          string        `json:"sql"`
	Placeholders []Placeholder `json:"placeholders,omitempty"`
	Timezone     string        `json:"timezone,omitempty"`
	// OneApp is set if the key was limited to an app.
	OneApp bool `json:"one_app,omitempty"`
}

// Placeholder stands for a literal, or for all those of an IN list.
type Placeholder struct {
	// At is its place in the SQL, in bytes.
	At int `json:"at"`
	// Kind is STRING, INTEGER or NUMERIC.
	Kind string `json:"kind"`
	// Table and Column are what it is compared with, if that is a column or a timestamp's day or other unit.
	Table  string `json:"table,omitempty"`
	Column string `json:"column,omitempty"`
	Op     string `json:"op,omitempty"`
	// StandIn is a literal of the right type. It says nothing of the real one.
	StandIn string `json:"stand_in"`
}

// TableRead is what a shape asks of one table.
type TableRead struct {
	Table string `json:"table"`
	Use
	// Range is the mean length of the time range. It is 0 for a range without a start.
	Range time.Duration `json:"-"`
	// Bytes are those of Columns in the files that the filters leave, even if a rollup or an earlier result answered.
	// Like the counts of files, they are the total of all runs.
	Bytes      int64 `json:"bytes"`
	FilesRead  int64 `json:"files_read"`
	FilesTotal int64 `json:"files_total"`
}

// Need is the smallest rollup that serves a part of a query.
type Need struct {
	rollup.Definition
	// SourceRows is how many rows a scan reads for that part.
	SourceRows int64 `json:"source_rows"`
}

// Use is the columns that a shape's last run named, those of its filters that can rule files out, and the rollups
// that would serve it.
type Use struct {
	Columns []string `json:"columns"`
	Filters []Filter `json:"filters,omitempty"`
	Needs   []Need   `json:"needs,omitempty"`
}

// Filter is a test of a column. Op is =, <>, <, <=, >, >=, in or null.
type Filter struct {
	Column string `json:"column"`
	Op     string `json:"op"`
}

// Fill gives runnable SQL. Where literal gives nothing, the placeholder's stand-in is taken.
func (f Form) Fill(literal func(i int, p Placeholder) string) string {
	var filled strings.Builder
	copied := 0
	for i, p := range f.Placeholders {
		value := literal(i, p)
		if value == "" {
			value = p.StandIn
		} else if value[0] == '-' {
			value = " " + value // after another minus it would start a comment
		}
		filled.WriteString(f.SQL[copied:p.At] + value)
		copied = p.At + len(PlaceholderName(i))
	}
	return filled.String() + f.SQL[copied:]
}

// PlaceholderName is how the SQL shows the placeholder of this index.
func PlaceholderName(i int) string { return "$" + strconv.Itoa(i+1) }

// Read returns what the shape asks of a table, or zero.
func (s Shape) Read(table string) TableRead {
	for _, r := range s.Reads {
		if r.Table == table {
			return r
		}
	}
	return TableRead{}
}
