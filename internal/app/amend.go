package app

import (
	"context"
	"fmt"
	"strings"

	"tarn/internal/amend"
	"tarn/internal/engine"
	"tarn/internal/ingest"
	"tarn/internal/lake"
	"tarn/internal/query"
	"tarn/internal/schema"
)

// Deletion is the rows of a table that meet a condition.
type Deletion struct {
	Table string
	// Where is one SQL expression over the table's columns, and Timezone the zone that it is read in.
	Where, Timezone string
}

// Deleted says how many rows a deletion takes, and how many it leaves.
type Deleted struct {
	Table   string `json:"table"`
	Deleted int64  `json:"deleted"`
	Rows    int64  `json:"rows"`
}

// CountDeletion says what Delete would do now.
func (a *App) CountDeletion(ctx context.Context, d Deletion) (counted Deleted, err error) {
	defer a.lake.Lease()()
	t, err := a.lake.Table(ctx, d.Table)
	if err != nil {
		return counted, err
	}
	err = a.engine.WithSession(ctx, "", func(s *engine.Session) error {
		edit, err := a.planDeletion(ctx, s, t, d)
		if err == nil {
			counted.Deleted, err = s.Count(ctx, edit.Rows)
		}
		return query.Plain(err)
	})
	counted.Table, counted.Rows = t.Name, t.Rows()-counted.Deleted
	return counted, err
}

// Delete removes rows for good, in one commit.
func (a *App) Delete(ctx context.Context, d Deletion) (Deleted, error) {
	defer a.lake.Lease()()
	result, err := amend.Commit(ctx, a.lake, a.engine, strings.ToLower(d.Table), func(t *lake.Table, s *engine.Session) (*amend.Edit, error) {
		edit, err := a.planDeletion(ctx, s, t, d)
		if err == nil {
			edit.Attachments, err = ingest.Bury(ctx, a.lake, s, t, edit.Files, "doomed")
		}
		return edit, err
	})
	if err != nil {
		return Deleted{}, query.Plain(err)
	}
	t := result.Table
	a.FollowRemoval(ctx, t.Name)
	return Deleted{Table: t.Name, Deleted: result.Rows, Rows: t.Rows()}, nil
}

func (a *App) planDeletion(ctx context.Context, s *engine.Session, t *lake.Table, d Deletion) (*amend.Edit, error) {
	if owner, ok := schema.Owner(t.Name); ok && t.Name != owner+schema.RejectsSuffix {
		return nil, fmt.Errorf("%s follows the table %s: delete from that one", t.Name, owner)
	}
	edit := &amend.Edit{Change: lake.Change{Action: "delete"}, Rows: "FROM doomed"}
	var condition query.Expression
	err := a.engine.WithSession(ctx, d.Timezone, func(s *engine.Session) (err error) {
		if condition, err = query.CheckCondition(ctx, s, t, d.Where); err == nil {
			edit.Files, err = query.FilesWhere(ctx, s, t, condition)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("--where: %w", query.Plain(err))
	}
	zone, err := schema.Zone(d.Timezone)
	if err != nil {
		return nil, err
	}
	return edit, s.InZone(ctx, zone, func() error {
		return s.Exec(ctx, "CREATE TEMP TABLE doomed AS "+amend.Select(t, edit.Files, "", "WHERE "+condition.SQL))
	})
}
