package query

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/duckdb/duckdb-go/v2"

	"tarn/internal/engine"
	"tarn/internal/engine/ast"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

var (
	unknownColumn = regexp.MustCompile(`^Binder Error: (?:Referenced column "(.*?)" (?:was )?not found|` +
		`.* does not have a column named "(.*)"|Column "(.*?)" (?:in \w+ list not found|does not exist on))`)
	candidates = regexp.MustCompile(`Candidate bindings:.*`)
	quotedName = regexp.MustCompile(`"(?:[^".]*\.)?([^"]+)"`)
	// excerpt is the line of SQL that DuckDB puts under a message.
	excerpt = regexp.MustCompile(`(?s)\n+LINE \d+: (?:\.\.\.)?([^\n]*?)(?:\.\.\.)?\n.*$`)
)

var (
	// ErrDamaged says that a query failed through no fault of its own.
	ErrDamaged = errors.New("damaged or missing")
	// ErrTooHungry says that a query ran out of memory, or of room to spill.
	ErrTooHungry = errors.New("the query needs more memory than it may have")
)

// notFromFiles are the errors that a damaged file is not worth a search for.
var notFromFiles = []duckdb.ErrorType{
	duckdb.ErrorTypeBinder, duckdb.ErrorTypeCatalog, duckdb.ErrorTypeParser, duckdb.ErrorTypeConversion,
	duckdb.ErrorTypeOutOfRange, duckdb.ErrorTypeDivideByZero, duckdb.ErrorTypeInterrupt, duckdb.ErrorTypePermission,
}

// explainError puts an error of DuckDB's in terms of the user's query and the lake.
func (p *plan) explainError(ctx context.Context, e *engine.Engine, err error) error {
	failure, ok := errors.AsType[*duckdb.Error](err)
	if ctx.Err() != nil {
		return ctx.Err()
	} else if !ok {
		return err
	}
	if outOfMemory(err) {
		return ErrTooHungry
	}
	if match := unknownColumn.FindStringSubmatch(failure.Msg); match != nil {
		name := strings.Join(match[1:], "")
		return schema.NotFound("column", name, p.columnsBesides(name, failure.Msg))
	}
	if !slices.Contains(notFromFiles, failure.Type) {
		if damage := p.findDamage(ctx, e, failure.Msg); damage != nil {
			return damage
		}
	}
	if match := excerpt.FindStringSubmatch(failure.Msg); match != nil && strings.Contains(p.text, match[1]) {
		return failure
	}
	return errors.New(withoutExcerpt(failure.Msg))
}

// Plain is an error of DuckDB's without the lines of SQL that Tarn wrote. Other errors stay as they are.
func Plain(err error) error {
	failure, ok := errors.AsType[*duckdb.Error](err)
	switch {
	case !ok:
		return err
	case failure.Type == duckdb.ErrorTypeOutOfMemory:
		return ErrTooHungry
	case failure.Type == duckdb.ErrorTypeIO:
		return fmt.Errorf("a file is %w: %s", ErrDamaged, withoutExcerpt(failure.Msg))
	}
	return errors.New(withoutExcerpt(failure.Msg))
}

func outOfMemory(err error) bool {
	failure, ok := errors.AsType[*duckdb.Error](err)
	return ok && failure.Type == duckdb.ErrorTypeOutOfMemory
}

func withoutExcerpt(message string) string { return excerpt.ReplaceAllString(message, "") }

// columnsBesides lists the tables' columns, and those of subqueries that DuckDB's message offers.
func (p *plan) columnsBesides(name, message string) (known []string) {
	for _, match := range quotedName.FindAllStringSubmatch(candidates.FindString(message), -1) {
		known = append(known, match[1])
	}
	for _, r := range p.reads {
		known = append(known, r.table.Def.ColumnNames()...)
	}
	return slices.DeleteFunc(known, func(column string) bool { return column == ast.Fold(name) })
}

// findDamage names the file behind an error, if there is one. DuckDB does not always, so the query's columns are read again.
func (p *plan) findDamage(ctx context.Context, e *engine.Engine, message string) error {
	for _, r := range p.reads {
		for _, f := range r.files {
			for _, named := range append([]*lake.File{f}, f.Deletes...) {
				if strings.Contains(message, path.Base(named.Name)) {
					return p.unreadable(r, named, message)
				}
			}
		}
	}
	for _, r := range p.reads {
		reread := func(files ...*lake.File) error {
			relation := r.table.Relation(files, lake.RelationOptions{Columns: p.use.columns(r.table.Def)})
			return e.Exec(ctx, engine.Statement{SQL: "SELECT max(hash(COLUMNS(*))) FROM (" + relation + ")"})
		}
		if reread(r.files...) == nil {
			continue
		}
		for _, f := range r.files {
			if err := reread(f); ctx.Err() != nil {
				return ctx.Err()
			} else if err != nil {
				return p.unreadable(r, f, err.Error())
			}
		}
	}
	return nil
}

func (p *plan) unreadable(r *read, f *lake.File, message string) error {
	p.lake.Distrust(f.Name)
	return fmt.Errorf("the file %s of the table %s is %w: %s", p.lake.Where(f.Name), r.table.Name, ErrDamaged, withoutExcerpt(message))
}
