package query

import (
	"context"
	"database/sql"
	"slices"
	"strconv"
	"strings"
	"time"

	"tarn/internal/engine"
	"tarn/internal/engine/ast"
	"tarn/internal/schema"
)

// steadyFunctions give the same value all through a transaction, for the same arguments.
var steadyFunctions = strings.Fields(`+ - * / // % || now today current_date get_current_timestamp transaction_timestamp
	current_localtimestamp date_trunc datetrunc date_add date_part datepart year last_day timezone strptime to_timestamp
	epoch epoch_ms make_date make_timestamp make_timestamptz trunc floor ceil round abs least greatest lower upper concat
	to_years to_quarters to_months to_weeks to_days to_hours to_minutes to_seconds to_milliseconds to_microseconds`)

// clockWords are parsed as columns, and are the time only where no column has their name.
var clockWords = []string{"current_date", "current_timestamp", "localtimestamp"}

// evaluator has DuckDB work out the constants of conditions, so that its casts are not written a second time.
type evaluator struct {
	session *engine.Session
	plan    *plan
	// failed holds the first constant of each group that gave an error, which is left for the query to report.
	failed map[ast.Node]bool
	// aborted says that such an error has ended the transaction.
	aborted bool
}

// bounds has an entry, which may be nil, for each expression. It is empty unless they are all constants.
func (e *evaluator) bounds(ctx context.Context, o operand, expressions []ast.Node) []bound {
	if e.aborted || e.failed[expressions[0]] || slices.ContainsFunc(expressions, e.varies) {
		return nil
	}
	if bounds := literalBounds(o, expressions); bounds != nil {
		return bounds
	}
	known := &e.plan.parsed.bounds
	if slices.ContainsFunc(expressions, holdsVolatile) {
		known = &e.plan.momentBounds
	}
	key := boundsKey{expressions[0], len(expressions), o.column.Type, o.unit, o.sqlType, e.plan.request.Timezone}
	if bounds, ok := known.Load(key); ok {
		return bounds.([]bound)
	}
	bounds, err := e.evaluate(ctx, o, expressions)
	if err != nil {
		e.failed[expressions[0]], e.aborted = true, true
		e.plan.momentBounds.Clear() // the next transaction has another now()
		return nil
	}
	known.Store(key, bounds)
	return bounds
}

// boundsKey is a group of constants, by its first and its length, and all else that their bounds depend on.
type boundsKey struct {
	first               ast.Node
	count               int
	columnType          schema.Type
	unit, sqlType, zone string
}

const utcLayout = time.DateTime + "+00"

// literalBounds spares DuckDB the constants that need no cast, and instants as programs write them.
func literalBounds(o operand, expressions []ast.Node) (bounds []bound) {
	for _, expression := range expressions {
		isInstant := o.sqlType == schema.Timestamp.SQL()
		if cast, ok := expression.(*ast.Cast); ok && isInstant && cast.To == "timestamptz" {
			expression = cast.Operand
		}
		literal, ok := expression.(*ast.Constant)
		if !ok || o.unit != "" {
			return nil
		}
		instant, _ := time.Parse(utcLayout, literal.Text)
		switch number, err := strconv.ParseInt(literal.Text, 10, 64); {
		case isInstant && instant.Unix() >= 0 && instant.Format(utcLayout) == literal.Text:
			bounds = append(bounds, point{Int: instant.UnixMicro()})
		case literal.Kind == "STRING" && o.sqlType == schema.Text.SQL():
			bounds = append(bounds, point{Text: literal.Text})
		case literal.Kind == "INTEGER" && o.column.Type == schema.Long && err == nil:
			bounds = append(bounds, point{Int: number})
		default:
			return nil
		}
	}
	return bounds
}

func (e *evaluator) evaluate(ctx context.Context, o operand, expressions []ast.Node) (bounds []bound, err error) {
	constants := make([]string, len(expressions))
	for i, expression := range expressions {
		if literal, ok := expression.(*ast.Constant); ok && literal.Kind == "STRING" {
			constants[i] = engine.Literal(literal.Text)
		} else if constants[i], err = e.session.SQL(ctx, expression); err != nil {
			return nil, err
		}
	}
	err = e.session.Query(ctx, boundsQuery(o, constants), func(rows *sql.Rows) error {
		for rows.Next() {
			b, err := readBound(o, rows)
			if err != nil {
				return err
			}
			bounds = append(bounds, b)
		}
		return nil
	})
	return bounds, err
}

// varies is true for all that is not known to be constant, and for COLLATE, which changes how text compares.
func (e *evaluator) varies(n ast.Node) bool {
	switch n := n.(type) {
	case *ast.Constant:
		return false
	case *ast.Cast:
		return e.varies(n.Operand) || slices.ContainsFunc(n.Children, func(child ast.Node) bool {
			return child != n.Operand && len(child.Info().Children) > 0 && n.To != "decimal" // a type may carry a collation
		})
	case *ast.Call:
		return !slices.Contains(steadyFunctions, n.Name) || slices.ContainsFunc(n.Children, e.varies)
	case *ast.Column:
		word := ast.Fold(n.Path[0])
		return len(n.Path) > 1 || !slices.Contains(clockWords, word) || e.plan.mayHaveColumn(word)
	}
	return true
}

// mayHaveColumn reports whether anything in the query could have a column or an alias of this name.
func (p *plan) mayHaveColumn(name string) bool {
	for n := range ast.All(p.parsed.Root) {
		var has bool
		switch n := n.(type) {
		case *ast.Column:
			has = ast.Fold(n.Alias) == name
		case *ast.Table:
			r := p.tables[n]
			has = holdsWord(n, name) || isPath(n.Name) || r != nil && r.table.Def.Index(name) >= 0
		case *ast.TableFunction:
			has = holdsWord(n, name) || slices.Contains(fileFunctions, n.Name)
		default:
			has = holdsWord(n, name) || n.Info().Type == "PIVOT"
		}
		if has {
			return true
		}
	}
	return false
}
