// Package verify looks for damage in a lake, says what each piece of it costs, and mends it.
//
// It works on committed states under a lease, as a query does, so it may run beside anything.
package verify

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tarn/internal/archive"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/stream"
)

// Kind is the part of a lake that a finding is about.
type Kind string

// The kinds.
const (
	Data     Kind = "data"
	Metadata Kind = "metadata"
	History  Kind = "history"
	Ledger   Kind = "ledger"
	Derived  Kind = "derived"
	Stream   Kind = "stream"
	Archive  Kind = "archive"
	Database Kind = "database"
)

// Finding is one damaged file, or one derived month that differs from its source.
type Finding struct {
	Table   string `json:"table,omitempty"`
	File    string `json:"file"`
	Kind    Kind   `json:"kind" enum:"data,metadata,history,ledger,derived,stream,archive,database"`
	Problem string `json:"problem"`
	// Lost says in words what only a backup can bring back. It is empty for what is derived.
	Lost     string `json:"lost,omitempty"`
	LostRows int64  `json:"lost_rows"`
	Fix      string `json:"fix"`
	Repaired bool   `json:"repaired"`

	// mend is nil if there is nothing that Tarn can do.
	mend func(context.Context) error
}

// Report is what was checked, and what was found.
type Report struct {
	Tables   int       `json:"tables"`
	Files    int       `json:"files"`
	Bytes    int64     `json:"bytes"`
	Findings []Finding `json:"findings"`
}

// Verifier checks one lake.
type Verifier struct {
	Lake    *lake.Lake
	Engine  *engine.Engine
	Stream  *stream.Disk
	Archive *archive.Archive
}

// Check changes nothing. Given tables it looks at those and their companions, and else at the whole lake.
func (v *Verifier) Check(ctx context.Context, tables []string) (*Report, error) {
	// A copy would hide the damage of a file in S3, or have a sound one blamed for its own.
	if err := v.Lake.ClearCache(); err != nil {
		return nil, err
	}
	c := &check{Verifier: v, Report: Report{Findings: []Finding{}}}
	if err := c.database(ctx); err != nil || len(c.Findings) > 0 { // then it may not even list the tables
		return &c.Report, err
	}
	names, err := v.Lake.Tables(ctx)
	if err != nil {
		return nil, err
	}
	owners, err := ownersOf(tables, names)
	if err != nil {
		return nil, err
	}
	for _, owner := range owners {
		companions := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == owner || ownerOf(name) != owner })
		if err := c.family(ctx, owner, companions); err != nil {
			return nil, fmt.Errorf("verify %s: %w", owner, err)
		}
	}
	if len(tables) == 0 {
		if err := c.stream(ctx); err != nil {
			return nil, fmt.Errorf("verify the stream: %w", err)
		}
		if err := c.archive(ctx); err != nil {
			return nil, fmt.Errorf("verify the archive: %w", err)
		}
	}
	return &c.Report, nil
}

func ownerOf(table string) string {
	if owner, ok := schema.Owner(table); ok {
		return owner
	}
	return table
}

func ownersOf(asked, known []string) (owners []string, err error) {
	if len(asked) == 0 {
		asked = known
	}
	for _, name := range asked {
		if !slices.Contains(known, strings.ToLower(name)) {
			return nil, schema.NotFound("table", name, slices.DeleteFunc(known, schema.IsProbe))
		}
		owners = append(owners, ownerOf(strings.ToLower(name)))
	}
	return slices.Compact(slices.Sorted(slices.Values(owners))), nil
}

// check is one run of Check.
type check struct {
	*Verifier
	Report
}

func (c *check) add(f Finding) { c.Findings = append(c.Findings, f) }

// Costly lists the findings that Mend repairs only if it may give up what is lost.
func (r *Report) Costly() []Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f Finding) bool { return f.mend == nil || f.Lost == "" || f.Repaired })
}

// Mend discards what is derived and damaged, and with giveUp also what is lost. It returns the tables whose derived data
// must now be brought in step, also after an error.
func (v *Verifier) Mend(ctx context.Context, r *Report, giveUp bool) (tables []string, err error) {
	defer v.Lake.Lease()()
	for i := range r.Findings {
		f := &r.Findings[i]
		if f.mend == nil || f.Repaired || f.Lost != "" && !giveUp {
			continue
		}
		if err := f.mend(ctx); err != nil {
			return tables, fmt.Errorf("repair %s: %w", f.File, err)
		}
		if f.Repaired = true; f.Table != "" && !slices.Contains(tables, ownerOf(f.Table)) {
			tables = append(tables, ownerOf(f.Table))
		}
	}
	return tables, nil
}

// Afterwards is the part of the fix that is left once the finding is repaired.
func (f *Finding) Afterwards() string {
	rest, _ := strings.CutPrefix(f.Fix, restoreOrRepair)
	if rest == f.Fix {
		return ""
	}
	return rest
}

const (
	restoreOrRepair = "put the file back from a backup, or run `tarn verify --repair` to go on without it"
	rebuilt         = "`tarn verify` builds it again"
)
