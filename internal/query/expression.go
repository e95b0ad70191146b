package query

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tarn/internal/engine"
	"tarn/internal/engine/ast"
	"tarn/internal/lake"
	"tarn/internal/memo"
	"tarn/internal/schema"
)

// Expression is SQL that reads nothing but its table's columns and the clock.
type Expression struct {
	// SQL is written from the checked tree, so none of the asker's text is run.
	SQL        string
	Columns    []string
	ReadsClock bool
}

var (
	plainExpressions = []string{"BETWEEN", "CASE", "CAST", "COLLATE", "COLUMN_REF", "COMPARISON", "CONJUNCTION", "CONSTANT", "FUNCTION", "LAMBDA", "OPERATOR", "TYPE"}
	clockNames       = strings.Fields(`now today age current_date current_time current_timestamp localtime localtimestamp
		current_localtime current_localtimestamp get_current_time get_current_timestamp transaction_timestamp`)
	// engineFunctions holds the engine's list, which is slow to make.
	engineFunctions = memo.New[struct{}](0)
)

// CheckExpression accepts one expression over a table's columns, in either spelling. It does not bind it.
func CheckExpression(ctx context.Context, s *engine.Session, t *lake.Table, text string) (Expression, error) {
	c := checker{session: s, table: t}
	root, err := c.parse(ctx, text)
	if err != nil {
		return Expression{}, err
	}
	if err := c.check(ctx, root, nil); err != nil || c.missing != nil {
		return c.Expression, cmp.Or(err, c.missing)
	}
	c.SQL, err = s.SQL(ctx, root)
	return c.Expression, err
}

// CheckCondition accepts an expression that is true or false for each row.
func CheckCondition(ctx context.Context, s *engine.Session, t *lake.Table, text string) (Expression, error) {
	condition, err := CheckExpression(ctx, s, t, text)
	if err != nil {
		return condition, err
	}
	kind, err := condition.Type(ctx, s, t)
	if err == nil && kind != schema.Bool {
		err = fmt.Errorf("give a condition, such as revenue > 100: this is a %s value", kind)
	}
	return condition, err
}

// Type binds the expression. It refuses what is no function of one row, such as an aggregate.
func (e Expression) Type(ctx context.Context, s *engine.Session, t *lake.Table) (kind schema.Type, err error) {
	probe := fmt.Sprintf("SELECT %s FROM (%s) WHERE (%[1]s) IS NULL", e.SQL, t.Relation(nil, lake.RelationOptions{Columns: t.ColumnsIn(e.SQL)}))
	err = s.Query(ctx, probe, func(rows *sql.Rows) error {
		types, err := rows.ColumnTypes()
		if err == nil {
			kind = schema.TypeOfSQL(types[0].DatabaseTypeName())
		}
		return err
	})
	return kind, Plain(err)
}

// FilesWhere lists the files of a table that may hold rows which meet a condition.
func FilesWhere(ctx context.Context, s *engine.Session, t *lake.Table, condition Expression) ([]*lake.File, error) {
	r, err := readWhere(ctx, s, t, condition)
	if err != nil {
		return nil, err
	}
	return r.files, nil
}

// FilterOf holds at least wherever a condition does. It is nil if it would rule nothing out.
func FilterOf(ctx context.Context, s *engine.Session, t *lake.Table, condition Expression) (lake.Filter, error) {
	r, err := readWhere(ctx, s, t, condition)
	if err != nil {
		return nil, err
	}
	return r.filter, nil
}

func readWhere(ctx context.Context, s *engine.Session, t *lake.Table, condition Expression) (_ *read, err error) {
	p := &plan{text: fmt.Sprintf("SELECT 1 FROM %s WHERE %s", engine.Ident(t.Name), condition.SQL)}
	if p.parsed, err = parse(ctx, s, p.text); err != nil {
		return nil, err
	}
	r := &read{table: t, mentions: p.mentions(p.parsed.Root, surroundings{})}
	p.reads, p.tables = []*read{r}, map[*ast.Table]*read{r.mentions[0].node: r}
	if err := p.prune(ctx, s); err != nil {
		return nil, err
	}
	return r, s.Rollback(ctx)
}

// checker gathers what an expression reads.
type checker struct {
	Expression
	session *engine.Session
	table   *lake.Table
	// missing is the first name that is no column. It is the least of mistakes, since the column may yet come.
	missing error
}

func (c *checker) parse(ctx context.Context, text string) (ast.Node, error) {
	parsed, err := c.session.Parse(ctx, "SELECT 1 WHERE "+text)
	if err != nil {
		return nil, err
	}
	const parts = 3 // the 1, the FROM that is not there, and the expression
	if s, ok := parsed.Root.(*ast.Select); ok && len(s.Children) == parts && !s.Sampled {
		return s.Where, nil
	}
	return nil, errors.New("give one expression and nothing after it, such as revenue > 100")
}

// check allows only what it knows. The parameters are those of the lambdas and macros around the node.
func (c *checker) check(ctx context.Context, n ast.Node, parameters []string) error {
	if class := n.Info().Class(); !slices.Contains(plainExpressions, class) {
		return fmt.Errorf("an expression reads only its table's columns, so it cannot hold a %s", strings.ToLower(strings.ReplaceAll(class, "_", " ")))
	} else if class == "LAMBDA" {
		for _, name := range ast.LambdaParameters(n) {
			parameters = append(slices.Clip(parameters), ast.Fold(name))
		}
	}
	switch n := n.(type) {
	case *ast.Column:
		if !slices.Contains(parameters, ast.Fold(n.Path[0])) {
			c.checkColumn(n)
		}
	case *ast.Call:
		if err := c.checkFunction(ctx, strings.TrimPrefix(n.Name, "main.")); err != nil {
			return err
		}
	}
	for _, child := range n.Info().Children {
		if err := c.check(ctx, child, parameters); err != nil {
			return err
		}
	}
	return nil
}

func (c *checker) checkColumn(n *ast.Column) {
	name := strings.Join(n.Path, ".")
	column, err := c.table.Def.Column(name)
	if err != nil && len(n.Path) > 1 && ast.Fold(n.Path[0]) == c.table.Name {
		column, err = c.table.Def.Column(strings.Join(n.Path[1:], "."))
	}
	switch {
	case err == nil:
		n.Rename(column.Name)
		c.Columns = append(c.Columns, column.Name)
	case slices.Contains(clockNames, ast.Fold(name)):
		c.ReadsClock = true
	default:
		c.missing = cmp.Or(c.missing, err)
	}
}

func (c *checker) checkFunction(ctx context.Context, name string) error {
	if slices.Contains(clockNames, name) {
		c.ReadsClock = true
		return nil
	}
	functions, _, err := memo.Get(ctx, engineFunctions, struct{}{}, func() (map[string][]overload, int, error) {
		functions, err := listFunctions(ctx, c.session)
		return functions, 0, err
	})
	if err != nil {
		return err
	}
	if functions[name] == nil {
		return schema.NotFound("function", name, slices.Sorted(maps.Keys(functions)))
	}
	for _, f := range functions[name] {
		if !f.consistent || Pries(name) || f.macro != "" && c.checkMacro(ctx, f) != nil {
			return fmt.Errorf("the function %s depends on more than its arguments, so it cannot be used here", name)
		}
	}
	return nil
}

func (c *checker) checkMacro(ctx context.Context, f overload) error {
	body, err := c.parse(ctx, f.macro)
	if err != nil {
		return err
	}
	inner := checker{session: c.session, table: c.table}
	err = inner.check(ctx, body, strings.Fields(ast.Fold(f.parameters)))
	c.ReadsClock = c.ReadsClock || inner.ReadsClock
	return cmp.Or(err, inner.missing)
}

// overload is one form of a function. A macro is as consistent as its body.
type overload struct {
	consistent        bool
	macro, parameters string
}

func listFunctions(ctx context.Context, s *engine.Session) (map[string][]overload, error) {
	const listing = `SELECT DISTINCT lower(function_name), coalesce(stability, 'CONSISTENT') = 'CONSISTENT', coalesce(macro_definition, ''),
		CASE function_type WHEN 'macro' THEN coalesce(array_to_string(parameters, ' '), '') ELSE '' END
		FROM duckdb_functions() WHERE function_type IN ('scalar', 'aggregate', 'macro')`
	functions := map[string][]overload{}
	return functions, s.Query(ctx, listing, func(rows *sql.Rows) error {
		for rows.Next() {
			var name string
			var f overload
			if err := rows.Scan(&name, &f.consistent, &f.macro, &f.parameters); err != nil {
				return err
			}
			functions[name] = append(functions[name], f)
		}
		return nil
	})
}
