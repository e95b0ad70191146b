package audience

import (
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
	"tarn/internal/query"
	"tarn/internal/schema"
)

// expression is a where or a having that reads nothing but its table's columns and the clock.
type expression struct {
	// sql is written from the checked tree, so none of the asker's text is run.
	sql        string
	columns    []string
	readsClock bool
}

// The clauses that an expression may stand in, given the user column.
const (
	whereClause  = "WHERE (%[2]s)"
	havingClause = "GROUP BY %s HAVING (%s)"
)

var (
	plainExpressions = []string{"BETWEEN", "CASE", "CAST", "COLLATE", "COLUMN_REF", "COMPARISON", "CONJUNCTION", "CONSTANT", "FUNCTION", "LAMBDA", "OPERATOR", "TYPE"}
	clockWords       = strings.Fields(`now today age current_date current_time current_timestamp localtime localtimestamp
		current_localtime current_localtimestamp get_current_time get_current_timestamp transaction_timestamp`)
)

// compile checks an expression, and tries it on no rows so that the engine's objections come with their place.
func (q *question) compile(ctx context.Context, text *Scalar, clause string) (expression, error) {
	if text == nil {
		return expression{}, nil
	}
	x, _, err := memo.Get(ctx, q.cache, q.key("expression", clause, text.Text), func() (expression, int, error) {
		c := checker{functions: q.functions, def: q.table.Def}
		err := q.engine.WithSession(ctx, q.zone.String(), func(s *engine.Session) (err error) {
			c.session = s
			root, err := c.parse(ctx, text.Text)
			if err != nil {
				return err
			}
			if err := c.check(ctx, root, nil); err != nil {
				return err
			}
			if c.sql, err = s.SQL(ctx, root); err != nil {
				return err
			}
			return s.Exec(ctx, fmt.Sprintf("SELECT 1 FROM (%s) ", q.table.Relation(nil, lake.RelationOptions{}))+
				fmt.Sprintf(clause, engine.Ident(q.table.Def.Roles.User), c.sql))
		})
		return c.expression, entryBytes + len(c.sql), err
	})
	if err != nil && ctx.Err() == nil {
		return x, &DefinitionError{Place: text.Place, Err: query.Plain(err)}
	}
	return x, err
}

// checker gathers what an expression reads.
type checker struct {
	expression
	session   *engine.Session
	functions *memo.Cache[struct{}]
	def       *schema.Table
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
			return c.checkColumn(n)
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

func (c *checker) checkColumn(n *ast.Column) error {
	name := strings.Join(n.Path, ".")
	column, err := c.def.Column(name)
	switch {
	case err == nil:
		n.Rename(column.Name)
		c.columns = append(c.columns, column.Name)
	case slices.Contains(clockWords, ast.Fold(name)):
		c.readsClock, err = true, nil
	}
	return err
}

func (c *checker) checkFunction(ctx context.Context, name string) error {
	if slices.Contains(clockWords, name) {
		c.readsClock = true
		return nil
	}
	functions, _, err := memo.Get(ctx, c.functions, struct{}{}, func() (map[string][]overload, int, error) {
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
		if !f.consistent || query.Pries(name) || f.macro != "" && c.checkMacro(ctx, f) != nil {
			return fmt.Errorf("the function %s depends on more than its arguments, so it cannot define an audience", name)
		}
	}
	return nil
}

func (c *checker) checkMacro(ctx context.Context, f overload) error {
	body, err := c.parse(ctx, f.macro)
	if err != nil {
		return err
	}
	return c.check(ctx, body, strings.Fields(ast.Fold(f.parameters)))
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
