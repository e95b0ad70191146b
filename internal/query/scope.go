package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tarn/internal/engine/ast"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

// ErrForbidden says that a request reaches beyond its scope.
var ErrForbidden = errors.New("not allowed with this key")

// Scope is what a stranger may read: some of the lake's tables, and never files, DuckDB's catalog or its settings.
// A nil scope has no limits.
type Scope struct {
	// Table, if set, is the only table.
	Table string
	// App, if set, leaves only that app's rows, and only the tables that have an app column.
	App string
	// Rejects adds the rejects, which hold requests as they were sent.
	Rejects bool
}

// Shows reports whether a table of that name, in lower case, may be read.
func (s *Scope) Shows(name string) bool {
	_, companion := schema.Owner(name)
	switch {
	case s == nil:
		return true
	case schema.IsProbe(name):
		return false
	case s.Table != "":
		return name == s.Table
	case s.App != "":
		return !companion
	}
	return s.Rejects || !strings.HasSuffix(name, schema.RejectsSuffix)
}

// Open returns a table that the scope shows. The error for another one does not tell whether it exists.
func (s *Scope) Open(ctx context.Context, l *lake.Lake, name string) (*lake.Table, error) {
	t, err := s.find(ctx, l, name)
	if t != nil || err != nil {
		return t, err
	}
	return nil, s.unknown(ctx, l, name, nil)
}

// unknown is the error for a name that is neither a table's nor among ctes.
func (s *Scope) unknown(ctx context.Context, l *lake.Lake, name string, ctes []string) error {
	if s.app() != "" {
		return errNoAppTable(name)
	}
	known, err := s.tables(ctx, l)
	if known = append(known, ctes...); err == nil && len(known) == 0 && s == nil {
		_, err = l.Table(ctx, name) // its error tells how to make a first table
	}
	return cmp.Or(err, schema.NotFound("table", name, known))
}

// errNoAppTable offers no other name, and does not tell whether there is such a table.
func errNoAppTable(name string) error {
	return fmt.Errorf("%q is no table with an app column, so it is %w", name, ErrForbidden)
}

func (s *Scope) find(ctx context.Context, l *lake.Lake, name string) (*lake.Table, error) {
	if !s.Shows(strings.ToLower(name)) {
		return nil, fmt.Errorf("the table %q is %w", name, ErrForbidden)
	}
	t, err := l.Find(ctx, name)
	if t != nil && s.app() != "" && t.Def.Roles.App == "" {
		return nil, errNoAppTable(name)
	}
	return t, err
}

func (s *Scope) tables(ctx context.Context, l *lake.Lake) ([]string, error) {
	names, err := l.Tables(ctx)
	return slices.DeleteFunc(names, func(name string) bool { return schema.IsProbe(name) || !s.Shows(name) }), err
}

func (s *Scope) app() string {
	if s == nil {
		return ""
	}
	return s.App
}

func appColumn(def *schema.Table) schema.Column { return def.Columns[def.Index(def.Roles.App)] }

// filter rules out the files that have nothing in the scope.
func (s *Scope) filter(t *lake.Table) lake.Filter {
	if s.app() == "" {
		return nil
	}
	return lake.In(appColumn(t.Def), lake.Value{Text: s.App})
}

var (
	// catalogPrefixes begin the names of DuckDB's own views.
	catalogPrefixes = []string{"duckdb_", "pg_", "pragma_", "sqlite_"}
	// pryingFunctions read or change more than their arguments. A test fails when DuckDB gains a candidate.
	pryingFunctions = strings.Fields(`current_setting getvariable getenv json_serialize_plan stats write_log sleep_ms
		nextval currval setval setseed get_block_size format_type pg_get_viewdef pg_get_constraintdef`)
)

// Pries reports whether a function reads or changes more than its arguments, though DuckDB may not say so.
func Pries(function string) bool {
	return slices.Contains(pryingFunctions, function) || strings.HasPrefix(function, "__internal")
}

// guard refuses, at any depth, all that reads something other than the lake's tables. It judges names without asking
// whether they are CTEs, so it does not depend on resolving them as DuckDB does.
func (s *Scope) guard(root ast.Node) error {
	if s == nil {
		return nil
	}
	for n := range ast.All(root) {
		if what := beyondTheLake(n); what != "" {
			return fmt.Errorf("%s is %w: SQL over HTTP reads only the lake's tables", what, ErrForbidden)
		}
	}
	return nil
}

var plainSources = []string{"EMPTY", "JOIN", "SUBQUERY", "EXPRESSION_LIST", "PIVOT"}

func beyondTheLake(n ast.Node) string {
	switch n := n.(type) {
	case *ast.Table:
		inCatalog := slices.ContainsFunc(catalogPrefixes, func(prefix string) bool { return strings.HasPrefix(ast.Fold(n.Name), prefix) })
		if n.Schema != "" || isPath(n.Name) || inCatalog {
			return fmt.Sprintf("the name %q", strings.TrimPrefix(n.Schema+"."+n.Name, "."))
		}
	case *ast.TableFunction:
		if !slices.Contains(pureFunctions, n.Name) && n.Name != audienceFunction {
			return "the table function " + n.Name
		}
	case *ast.Show:
		if len(n.Children) == 0 {
			return "SHOW"
		}
	case *ast.Call:
		name := n.Name[strings.LastIndexByte(n.Name, '.')+1:]
		if Pries(name) {
			return "the function " + name
		}
	default:
		if info := n.Info(); info.Category == ast.Source && !slices.Contains(plainSources, info.Type) {
			return "a source of the kind " + info.Type
		}
	}
	return ""
}
