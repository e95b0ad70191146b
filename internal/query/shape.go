package query

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"tarn/internal/engine"
	"tarn/internal/engine/ast"
	"tarn/internal/querylog"
	"tarn/internal/schema"
)

// shaper takes the literals out of a query. It goes by tokens, so that none escapes for standing in an odd place.
// The tree only tells which are part of the query's form, and what the others are compared with.
type shaper struct {
	defs   map[string]*schema.Table
	tables []*ast.Table
	roles  map[int]literalRole // by the offset of each of the literal's bytes
}

type literalRole struct {
	table, column, op string
	kept              bool
	// repeat is set in an IN list, after its first literal.
	repeat bool
}

// formOf takes a text that has run, and the definitions of its tables by name.
func formOf(ctx context.Context, s *engine.Session, text string, defs map[string]*schema.Table) (querylog.Form, error) {
	parsed, err := parse(ctx, s, text)
	if err != nil {
		return querylog.Form{}, err
	}
	sh := shaper{defs: defs, roles: map[int]literalRole{}}
	for n := range ast.All(parsed.Root) {
		// A PIVOT takes bare words for values, and so do the readers of files.
		if n.Info().Type == "PIVOT" || readsFile(n) {
			return querylog.Form{}, nil
		}
		if t, ok := n.(*ast.Table); ok && defs[ast.Fold(t.Name)] != nil {
			sh.tables = append(sh.tables, t)
		}
	}
	for n := range ast.All(parsed.Root) {
		sh.markComparison(n)
		sh.markForm(n)
	}
	tokens, err := s.Tokens(ctx, text)
	if form := sh.write(tokens); err == nil && len(form.SQL) <= querylog.MaxSQLBytes {
		return form, nil
	}
	return querylog.Form{}, err
}

func readsFile(n ast.Node) bool {
	switch n := n.(type) {
	case *ast.Table:
		return isPath(n.Name)
	case *ast.TableFunction:
		return slices.Contains(fileFunctions, n.Name)
	}
	return false
}

// mark changes the role of all the literals in an expression.
func (sh *shaper) mark(expression ast.Node, change func(*literalRole)) {
	for n := range ast.All(expression) {
		if start, end, ok := n.Info().Place(); ok {
			for at := start; at < end; at++ {
				role := sh.roles[at]
				change(&role)
				sh.roles[at] = role
			}
		}
	}
}

func (sh *shaper) keep(n ast.Node) { sh.mark(n, func(r *literalRole) { r.kept = true }) }

var (
	calendarFunctions = strings.Fields("date_trunc datetrunc date_part datepart date_diff datediff date_sub datesub")
	calendarPart      = regexp.MustCompile(`^(?i)(microsecond|millisecond|second|minute|hour|day|week|month|quarter|year|decade|dow|isodow|doy|isoyear|yearweek|epoch)s?$`)
	timePattern       = regexp.MustCompile(`^(%-?[A-Za-z]|[-/:., TWZ])+$`)
	summingFunctions  = strings.Fields("count count_star count_if countif sum avg min max")
)

// markForm keeps the literals that say what is asked, and not about whom or when.
func (sh *shaper) markForm(n ast.Node) {
	for _, ordinal := range ast.Ordinals(n) {
		sh.keep(ordinal)
	}
	if n.Info().Class() == "TYPE" {
		sh.keepIf(n, func(c *ast.Constant) bool { return c.Kind == "INTEGER" })
	}
	call, ok := n.(*ast.Call)
	if !ok {
		return
	}
	if slices.Contains(summingFunctions, call.Name) { // as in sum(CASE WHEN bid > 0 THEN 1 ELSE 0 END)
		sh.keepIf(call, func(c *ast.Constant) bool { return c.Kind == "INTEGER" && (c.Text == "0" || c.Text == "1") })
	}
	if len(call.Arguments) < 2 {
		return
	}
	switch first := call.Arguments[0]; {
	case slices.Contains(calendarFunctions, call.Name):
		sh.keepIf(first, func(c *ast.Constant) bool { return calendarPart.MatchString(c.Text) })
	case call.Name == "time_bucket" && isInterval(first):
		sh.keep(first)
	case call.Name == "timezone":
		sh.keepIf(first, func(c *ast.Constant) bool { _, err := schema.Zone(c.Text); return err == nil })
	case call.Name == "strftime":
		sh.keepIf(call, func(c *ast.Constant) bool { return timePattern.MatchString(c.Text) })
	}
}

// isInterval is true for the ways to write one, such as INTERVAL 5 MINUTE and '5 minutes'.
func isInterval(n ast.Node) bool {
	switch n := n.(type) {
	case *ast.Cast:
		return isInterval(n.Operand)
	case *ast.Call:
		return (n.Name == "trunc" || strings.HasPrefix(n.Name, "to_")) && len(n.Arguments) == 1 && isInterval(n.Arguments[0])
	}
	_, constant := n.(*ast.Constant)
	return constant
}

func (sh *shaper) keepIf(expression ast.Node, wanted func(*ast.Constant) bool) {
	for n := range ast.All(expression) {
		if c, ok := n.(*ast.Constant); ok && wanted(c) {
			sh.keep(c)
		}
	}
}

func (sh *shaper) markComparison(n ast.Node) {
	operator, ok := n.(*ast.Operator)
	if !ok {
		return
	}
	operands := operator.Operands
	if c, ok := comparisons[operator.Type]; ok {
		sh.compared(operands[0], string(c.plain), operands[1])
		sh.compared(operands[1], string(c.swapped), operands[0])
	}
	switch operator.Type {
	case "COMPARE_BETWEEN":
		sh.compared(operands[0], ">=", operands[1])
		sh.compared(operands[0], "<=", operands[2])
	case "COMPARE_IN", "COMPARE_NOT_IN":
		bare := !slices.ContainsFunc(operands[1:], func(n ast.Node) bool {
			c, ok := n.(*ast.Constant)
			return !ok || c.Kind != "STRING" && c.Kind != "INTEGER" && c.Kind != "NUMERIC"
		})
		for i, item := range operands[1:] {
			sh.compared(operands[0], "in", item)
			sh.mark(item, func(r *literalRole) { r.repeat = bare && i > 0 })
		}
	}
}

func (sh *shaper) compared(subject ast.Node, op string, value ast.Node) {
	literal := value
	if cast, ok := value.(*ast.Cast); ok {
		literal = cast.Operand
	}
	if _, ok := literal.(*ast.Constant); !ok {
		return
	}
	for _, table := range sh.tables {
		t := translator{condition: condition{merged: func(string) bool { return false }}, def: sh.defs[ast.Fold(table.Name)], name: nameIn(table)}
		if o, ok := t.operand(subject); ok && (o.unit == "" || o.sqlType != "BIGINT") {
			sh.mark(value, func(r *literalRole) { r.table, r.column, r.op = ast.Fold(table.Name), o.column.Name, op })
			return
		}
	}
}

// write joins the tokens, with one space wherever the text had any space or comment.
func (sh *shaper) write(tokens []engine.Token) (form querylog.Form) {
	var out []byte
	end := 0
	for i, t := range tokens {
		spaced := t.Start > end && len(out) > 0
		end = t.Start + len(t.Text)
		role := sh.roles[t.Start]
		continued := t.Literal && i > 0 && tokens[i-1].Literal // as text may be, on the next line
		inRepeat := role.repeat || t.Text == "," && i+1 < len(tokens) && sh.roles[tokens[i+1].Start].repeat
		if t.Text == ";" || continued || inRepeat || t.Text == "-" && role.column != "" && !role.kept {
			continue
		}
		if spaced || i > 0 && tokens[i-1].Text == "-" && role.column != "" && !role.kept {
			out = append(out, ' ')
		}
		if !t.Literal || role.kept {
			out = append(out, t.Text...)
			continue
		}
		p := querylog.Placeholder{At: len(out), Table: role.table, Column: role.column, Op: role.op}
		p.Kind, p.StandIn = classify(t.Text)
		if i > 0 && ast.Fold(tokens[i-1].Text) == "limit" {
			p.StandIn = "10"
		}
		out = append(out, querylog.PlaceholderName(len(form.Placeholders))...)
		form.Placeholders = append(form.Placeholders, p)
	}
	form.SQL = string(out)
	return form
}

var (
	looksInteger  = regexp.MustCompile(`^[\d_]+$`)
	looksNumeric  = regexp.MustCompile(`^[\d.]`)
	looksDate     = regexp.MustCompile(`^'\d{4}-\d\d?-\d\d?`)
	looksInterval = regexp.MustCompile(`^(?i)'\d+ *(second|minute|hour|day|week|month|year)s?'$`)
)

func classify(literal string) (kind, standIn string) {
	switch {
	case looksInteger.MatchString(literal):
		return "INTEGER", "1"
	case looksNumeric.MatchString(literal):
		return "NUMERIC", "0.5"
	case looksDate.MatchString(literal):
		return "STRING", "'2000-01-01'"
	case looksInterval.MatchString(literal):
		return "STRING", "'1 day'"
	}
	return "STRING", "'1'"
}
