package app

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"tarn/internal/ingest"
	"tarn/internal/jobs"
	"tarn/internal/jobs/member"
	"tarn/internal/lake"
	"tarn/internal/layout"
	"tarn/internal/query"
	"tarn/internal/schema"
	"tarn/internal/state"
)

func (n *Node) retainDuty() jobs.Duty {
	return jobs.Duty{
		Name: "retain", Every: time.Minute, Heavy: true,
		Wanted: func(_ context.Context, t *lake.Table, _ jobs.Last, now time.Time) (bool, error) {
			return layout.Expired(t, t.Def, now).Due(), nil
		},
		Work: func(ctx context.Context, t *lake.Table, now time.Time) error {
			dropped, err := n.retain(ctx, t.Name, now)
			if dropped.Due() {
				slog.Warn("dropped " + dropped.String())
			}
			return err
		},
	}
}

// Created is a table that a query has made.
type Created struct {
	TableSummary
	Roles schema.Roles `json:"roles"`
	Notes []string     `json:"notes,omitempty"`
}

// CreateTable keeps the result of a query as a new table. The query runs in the table's zone.
func (a *App) CreateTable(ctx context.Context, sql string, result layout.Result) (created Created, err error) {
	if result.Table, err = schema.TableName(result.Table); err != nil {
		return created, err
	}
	result.Source = "create"
	request := query.Request{SQL: sql, Timezone: result.Timezone, Audiences: a.audiences.InSQL(nil)}
	t, notes, err := layout.Create(ctx, a.lake, a.engine, request, result)
	if err != nil {
		return created, err
	}
	a.refreshSketches(ctx, t.Name)
	return Created{TableSummary: summarize(t), Roles: t.Def.Roles, Notes: notes}, nil
}

// TryLayouts shows how a table would do under other layouts.
func (a *App) TryLayouts(ctx context.Context, request layout.TryRequest) (*layout.Tried, error) {
	request.Audiences = a.audiences.InSQL(request.Scope)
	return measure(ctx, a, request.Scope, request.Table, func(*lake.Table) (*layout.Tried, error) { return layout.Try(ctx, a.lake, a.engine, request) })
}

// retain drops the days that a table no longer keeps, also from its derived data.
func (a *App) retain(ctx context.Context, table string, now time.Time) (layout.Expiry, error) {
	dropped, err := layout.Retain(ctx, a.lake, a.engine, table, now)
	if dropped.Due() {
		a.refreshDerived(ctx, table)
		a.forgetResults()
	}
	return dropped, err
}

// dropOld is retain for a command, with what the user should know. It gives the table's state afterwards.
func (a *App) dropOld(ctx context.Context, table string) (t *lake.Table, notes []string) {
	dropped, err := a.retain(ctx, table, time.Now())
	if dropped.Due() {
		notes = append(notes, "dropped "+dropped.String())
	}
	t, failure := a.lake.Find(ctx, table)
	if t != nil && t.Def.Declared.RetainDays > 0 {
		failure = a.lake.Settle(ctx, t.Name) // old snapshots would keep the dropped files
	}
	if err = cmp.Or(err, failure); err != nil {
		notes = append(notes, "old days stay until the next load or `tarn table compact`: "+err.Error())
	}
	return t, notes
}

// planLayouts refuses tiny files, and asks before retention destroys rows.
func (a *App) planLayouts(ctx context.Context, request ApplyRequest, applier *ingest.Applier, result *ApplyResult) error {
	var doomed []string
	for i, entry := range request.Definitions.Tables {
		planned, err := applier.Planned(ctx, entry.Name)
		if err != nil {
			return err
		}
		expiry, err := a.planLayout(ctx, entry, planned.Def, request.Force, result.Tables[i])
		if err != nil {
			return err
		} else if expiry.Due() {
			doomed = append(doomed, "This destroys, for good, "+expiry.String()+".")
		}
	}
	if request.DryRun || request.Agree == nil {
		result.Notes = append(result.Notes, doomed...)
	} else if len(doomed) > 0 {
		return request.Agree(strings.Join(doomed, "\n"))
	}
	return nil
}

func (a *App) planLayout(ctx context.Context, entry schema.TableEntry, def *schema.Table, force bool, planned *ingest.Applied) (doomed layout.Expiry, err error) {
	t, err := a.lake.Find(ctx, entry.Name)
	if t == nil {
		return doomed, err
	}
	if def.Declared.RetainDays > 0 && def.Roles.Time != t.Def.Roles.Time && len(t.Files) > 0 {
		return doomed, entry.Locate(&schema.Fault{Part: schema.Part{Key: "retain"},
			Err: fmt.Errorf("what it would destroy is not known while the time changes: apply the time %s without it first", def.Roles.Time)})
	}
	if !force {
		if err := layout.CheckSizes(ctx, a.engine, t, def); err != nil {
			return doomed, entry.Locate(&schema.Fault{Part: schema.Part{Key: "partition"}, Err: err})
		}
	}
	if len(t.Files) > 0 && planned.Rewritten == 0 && (!slices.Equal(def.PartitionFields(), t.Def.PartitionFields()) || !slices.Equal(def.Sort, t.Def.Sort)) {
		planned.Notes = append(planned.Notes, "stored rows are written anew in the new layout; their loads can then no longer be undone")
	}
	return layout.Expired(t, def, time.Now()), nil
}

// followLayout brings a table's stored rows in line with a definition that has just been stored.
func (a *App) followLayout(ctx context.Context, table string) []string {
	t, notes := a.dropOld(ctx, table)
	if t == nil || len(t.Misplaced()) == 0 {
		return notes
	}
	rows := humanize.Comma(a.lake.Draft(table, t.Def, t.Misplaced()).Rows())
	if a.hasUpkeep(ctx) {
		return append(notes, "the server writes "+rows+" stored row(s) anew in the new layout; `tarn table show` says how far it has come")
	}
	if err := jobs.Compact(ctx, a.lake, a.engine, table); err != nil {
		return append(notes, "the definition is stored, but old rows follow it only after `tarn table compact`: "+err.Error())
	}
	_, more := a.dropOld(ctx, table) // days of a month that was retained as a whole
	a.refreshDerived(ctx, table)
	return append(append(notes, more...), "wrote "+rows+" stored row(s) anew in the new layout; their loads can no longer be undone")
}

// hasUpkeep reports whether a server looks after the lake.
func (a *App) hasUpkeep(ctx context.Context) bool {
	nodes, err := member.Alive(ctx, a.lake)
	return err == nil && slices.ContainsFunc(nodes, func(n state.Node) bool { return n.Server })
}
