// Package amend changes the past: it finds a few rows of a table, and replaces or deletes them in one commit of
// position deletes and new rows. Compaction folds those in later, and derived data follows through its coverage.
package amend

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strings"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

// attempts is how often an edit is planned before its rivals count as a fault.
const attempts = 50

var (
	fileColumn     = engine.Ident(lake.FileColumn)
	positionColumn = engine.Ident(lake.PositionColumn)
	// address names the two columns that tell a row from all others.
	address = fileColumn + ", " + positionColumn

	errOvertaken = errors.New("other commands keep changing the same rows")
)

// Edit names rows of a table, and what becomes of them.
type Edit struct {
	// Change is committed with the rows, and by itself if there are none and it holds more than an action and notes.
	lake.Change
	Files []*lake.File
	// Rows is a SELECT of lake.FileColumn, an index into Files, lake.PositionColumn and the columns of Set. It gives
	// live rows, each once.
	Rows string
	// Set names the columns that take new values. Without any, the rows are deleted.
	Set []string
	// Finish, if set, completes the change for the state that it will be committed on. It may be called again.
	Finish func(now *lake.Table, change *lake.Change) error
}

// Plan makes an edit for a state of the table, or gives nil. The edit may use temporary tables of the session, which is in UTC.
type Plan func(t *lake.Table, s *engine.Session) (*Edit, error)

// Result says what an edit did.
type Result struct {
	// Rows counts those that were replaced or deleted.
	Rows int64
	// Planned is the state that the edit was made for. Rows that arrived after it are as they came.
	Planned *lake.Table
	// Table is the state after the edit, or a later one.
	Table *lake.Table
}

// Select is a query for Edit.Rows. The live rows of the files are called stored, and clauses are the joins and the
// WHERE that follow them. values is a list of new values, and may be empty. Both must name each stored column that they read.
func Select(t *lake.Table, files []*lake.File, values, clauses string) string {
	return fmt.Sprintf("SELECT stored.%s, stored.%s, %s FROM (%s) stored %s",
		fileColumn, positionColumn, values, t.Relation(files, lake.RelationOptions{Positions: true, Columns: t.ColumnsIn(values, clauses)}), clauses)
}

// Among is an SQL condition that holds at least for the rows whose keys a small table or subquery has too. Put it before a join
// of stored rows with that table: the engine takes any files for one row, and would hold all their rows in memory instead.
func Among(keys, table string) string {
	return fmt.Sprintf("coalesce(hash(%s) IN (SELECT hash(%[1]s) FROM %s), false)", keys, table)
}

// Commit carries out an edit. It plans again if a rival has changed a file of its rows, the table's definition or a
// property that the edit sets. New rows alone are no reason to, so ingestion never waits for a plan.
func Commit(ctx context.Context, l *lake.Lake, eng *engine.Engine, table string, plan Plan) (result Result, err error) {
	defer l.Lease()()
	turn := l.Turn(table + lake.Rewrites)
	defer turn.Release()
	if err := turn.Take(ctx); err != nil {
		return result, err
	}
	for range attempts {
		a := amendment{lake: l}
		if a.planned, err = l.Table(ctx, table); err != nil {
			return result, err
		}
		if err = eng.WithSession(ctx, "", func(s *engine.Session) error { return a.prepare(ctx, s, plan) }); err != nil {
			l.Discard(a.own.Add...)
			return result, err
		}
		if result, err = a.commit(ctx); !errors.Is(err, errOvertaken) {
			break
		}
		l.Discard(a.own.Add...)
	}
	if err != nil {
		return Result{}, fmt.Errorf("amend %s: %w", table, err)
	}
	if result.Rows > 0 {
		if err := result.Table.IndexIDs(ctx, eng); err != nil {
			slog.Warn("the id index will catch up later", "table", table, "error", err)
		}
	}
	return result, nil
}

// amendment is one attempt at an edit.
type amendment struct {
	lake    *lake.Lake
	planned *lake.Table
	edit    *Edit
	found   *Found
	// own has the deletes and the new rows.
	own lake.Change
}

func (a *amendment) prepare(ctx context.Context, s *engine.Session, plan Plan) (err error) {
	const edits = `"tarn:edits"`
	if a.edit, err = plan(a.planned, s); a.edit == nil || err != nil {
		return err
	}
	if a.found = (&Found{}); a.edit.Rows == "" {
		return nil
	}
	if err := s.Exec(ctx, "CREATE TEMP TABLE "+edits+" AS "+a.edit.Rows); err != nil {
		return err
	}
	if a.found, err = Find(ctx, s, a.edit.Files, "FROM "+edits); err != nil || a.found.Rows == 0 {
		return err
	}
	if len(a.edit.Set) > 0 {
		if a.own.Add, err = a.writeSuccessors(ctx, s, edits); err != nil {
			return err
		}
	}
	return a.found.Delete(a.planned, &a.own)
}

func (a *amendment) writeSuccessors(ctx context.Context, s *engine.Session, edits string) ([]*lake.File, error) {
	t, def := a.planned, a.planned.Def
	if a.edit.Def != nil {
		def = a.edit.Def
	}
	var kept []schema.Column
	var list []string
	for _, c := range def.Columns {
		switch i := t.Def.Index(c.Name); {
		case slices.Contains(a.edit.Set, c.Name):
			list = append(list, "edits."+engine.Ident(c.Name))
		case i >= 0:
			list, kept = append(list, "stored."+engine.Ident(c.Name)), append(kept, t.Def.Columns[i])
		default:
			list = append(list, "NULL")
		}
	}
	for _, name := range a.edit.Set {
		if def.Index(name) < 0 {
			return nil, schema.NotFound("column", name, def.ColumnNames())
		}
	}
	stored, discard, err := a.found.Read(ctx, t, kept)
	if err != nil {
		return nil, err
	}
	defer discard()
	query := fmt.Sprintf("SELECT %s FROM (%s) stored JOIN %s edits USING (%s)", strings.Join(list, ", "), stored, edits, address)
	return a.lake.WriteSelect(ctx, s, t.Name, def, query, lake.Origin{})
}

func (a *amendment) commit(ctx context.Context) (result Result, err error) {
	result, e := Result{Planned: a.planned, Table: a.planned}, a.edit
	if e == nil || a.found.Rows == 0 && e.Def == nil && e.Finish == nil && len(e.Properties)+len(e.Attachments)+len(e.Add)+len(e.Remove) == 0 {
		return result, nil
	}
	result.Rows = a.found.Rows
	turn := a.lake.Turn(a.planned.Name)
	defer turn.Release()
	result.Table, err = a.lake.Commit(ctx, a.planned.Name, func(now *lake.Table) (*lake.Change, error) {
		if err := turn.Take(ctx); err != nil {
			return nil, err
		}
		if a.overtaken(now) {
			return nil, errOvertaken
		}
		change := e.Change
		change.Add, change.Remove = slices.Concat(e.Add, a.own.Add), slices.Concat(e.Remove, a.own.Remove)
		if e.Finish == nil {
			return &change, nil
		}
		return &change, e.Finish(now, &change)
	})
	return result, err
}

// overtaken reports whether the edit would lose or undo what has been committed since it was planned.
func (a *amendment) overtaken(now *lake.Table) bool {
	then := a.planned
	if now == nil || now.UUID != then.UUID || !holdsColumns(now.Def, then.Def) || a.edit.Def != nil && !reflect.DeepEqual(now.Def, then.Def) {
		return true
	}
	for key := range a.edit.Properties {
		if now.Properties[key] != then.Properties[key] {
			return true
		}
	}
	for key := range a.edit.Attachments {
		if !slices.Equal(now.Attachments(key), then.Attachments(key)) {
			return true
		}
	}
	origins := map[string]lake.Origin{}
	for _, f := range now.Files {
		origins[f.Name] = lake.OriginOf(f)
	}
	return slices.ContainsFunc(slices.Concat(a.found.touched(), a.edit.Remove), func(f *lake.File) bool { return origins[f.Name] != lake.OriginOf(f) })
}

// holdsColumns reports whether one definition is another, but for new columns and the counts of misfits.
func holdsColumns(now, then *schema.Table) bool {
	for _, c := range then.Columns {
		if i := now.Index(c.Name); i < 0 || now.Columns[i].ID != c.ID || now.Columns[i].Type != c.Type {
			return false
		}
	}
	rest := *now
	rest.Columns, rest.Indexed = then.Columns, then.Indexed
	return reflect.DeepEqual(&rest, then)
}
