package ingest

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/duckdb/duckdb-go/v2"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/wrangle"
)

var (
	reasonColumn   = engine.Ident("tarn:reason")
	errNoCondition = errors.New("a check is true or false")
)

// rules are a table's derivations and checks, as one query over a batch of its rows. Each rule wraps those before it,
// so it sees what they derive.
type rules struct {
	lake   *lake.Lake
	engine *engine.Engine
	table  string
	// def is changed by bind, which gives derived columns their types.
	def *schema.Table
	// stored is the table as it is, or nil. Its derived values hold their columns to their types, unless they are
	// being derived anew, or the commit can widen them.
	stored      *lake.Table
	anew, widen bool
	// lenient sets rows aside for a rule that no longer suits the columns, where a load would fail.
	lenient bool
	// unchecked leaves the checks out, for rows that the table has accepted before.
	unchecked bool
	// planned are look-up tables as the same file defines them.
	planned map[string]*lake.Table

	lookups map[string]*lake.Table
	inputs  []schema.Column
	scope   scope
	steps   []func(rows string) string
	// notes tell of names that are no column yet.
	notes []string
}

// rule is one check or derivation.
type rule struct {
	schema.Part
	expression
	// present are conditions for a row that has one of the values that the rule reads.
	present []string
	fault   error
}

// attach makes the layout's converters apply the table's rules, if it has any.
func (r *rules) attach(ctx context.Context, layout *wrangle.Layout) error {
	if r.def = layout.Def; !r.def.Declared.HasRules() {
		return nil
	}
	layout.Judge = r.judge(ctx)
	if err := r.bind(ctx); err != nil {
		return err
	}
	layout.Notes = append(layout.Notes, r.notes...)
	return r.identify(ctx, layout)
}

// bind builds the query for the table's columns as they are now. A rule that does not suit them is a *schema.Fault.
func (r *rules) bind(ctx context.Context) error {
	r.lookups, r.scope = map[string]*lake.Table{}, scope{members: map[string]*scope{}}
	r.inputs = []schema.Column{r.def.Columns[r.def.Index(schema.SourceColumn)]} // a file needs one column
	r.scope.set([]string{schema.SourceColumn}, schema.SourceColumn)
	return r.engine.WithSession(ctx, r.def.Timezone, func(s *engine.Session) error {
		var all []*rule
		for _, d := range r.def.Declared.Derive {
			all = append(all, r.read(ctx, s, schema.Part{Key: "derive", Item: d.Column}, d.SQL))
		}
		for _, check := range r.def.Declared.Check {
			if !r.unchecked {
				all = append(all, r.read(ctx, s, schema.Part{Key: "check", Item: check}, check))
			}
		}
		for _, it := range all {
			if it.fault == nil {
				it.fault = r.add(ctx, s, it)
			}
			if it.fault == nil {
				continue
			}
			missing, _ := errors.AsType[*schema.NotFoundError](it.fault)
			if r.lenient && missing == nil && !isRuleError(it.fault) && !errors.Is(it.fault, errNoCondition) {
				return it.fault
			}
			fault := &schema.Fault{Part: it.Part, Err: errors.New(firstLine(it.fault))}
			if !r.lenient {
				return fault
			}
			r.addBroken(it, fault)
		}
		r.def.SettleIndex()
		return nil
	})
}

// read finds the tables and the columns that a rule names. A column that has not arrived is NULL.
func (r *rules) read(ctx context.Context, s *engine.Session, part schema.Part, sql string) *rule {
	it := &rule{Part: part}
	if it.expression, it.fault = inspect(ctx, s, r.table, sql); it.fault != nil {
		return it
	}
	var theirs []string
	for _, name := range it.tables {
		t := cmp.Or(r.lookups[name], r.planned[name])
		if t == nil {
			if t, it.fault = r.lake.Table(ctx, name); it.fault != nil {
				return it
			}
		}
		r.lookups[name], theirs = t, append(theirs, t.Def.ColumnNames()...)
	}
	for _, path := range it.paths {
		c, path, err := resolve(r.def, path)
		switch {
		case err == nil && r.def.Declared.Derives(c.Name):
		case err == nil && c.Type != schema.Unknown:
			r.scope.set(path, engine.Ident(c.Name))
			if it.present = append(it.present, dotted(path)+" IS NOT NULL"); !slices.Contains(r.inputs, c) {
				r.inputs = append(r.inputs, c)
			}
		default:
			if r.scope.set(path, "NULL"); err != nil && !it.lambda && !slices.Contains(theirs, schema.ColumnName(path[0])) {
				r.notes = append(r.notes, fmt.Sprintf("%s reads NULL for the %v", part, err))
			}
		}
	}
	return it
}

func dotted(path []string) string {
	quoted := make([]string, len(path))
	for i, name := range path {
		quoted[i] = engine.Ident(name)
	}
	return strings.Join(quoted, ".")
}

// query selects, for the file's rows that meet a condition, a list of what the rules so far give.
func (r *rules) query(list string, files []*lake.File, where string) string {
	rows := r.lake.Draft(r.table, r.def, files).Relation(files, lake.RelationOptions{Columns: r.inputs, Positions: true})
	return r.over(list, fmt.Sprintf("SELECT * FROM (%s) WHERE %s", rows, where))
}

// over is query for any rows that have their addresses and the inputs.
func (r *rules) over(list, rows string) string {
	rows = fmt.Sprintf("SELECT %s, %s, NULL::VARCHAR AS %s, %s FROM (%s)", fileColumn, positionColumn, reasonColumn, r.scope.list(), rows)
	for _, step := range r.steps {
		rows = step("(" + rows + ") " + engine.Ident(r.table))
	}
	var with []string
	for _, name := range slices.Sorted(maps.Keys(r.lookups)) {
		t := r.lookups[name]
		with = append(with, fmt.Sprintf("%s AS NOT MATERIALIZED (%s)", engine.Ident(name), t.Relation(t.Files, lake.RelationOptions{})))
	}
	query := fmt.Sprintf("SELECT %s FROM (%s) %s", list, rows, engine.Ident(r.table))
	if len(with) > 0 {
		query = "WITH " + strings.Join(with, ", ") + " " + query
	}
	return query
}

// describe binds an expression and gives its type. WHERE refuses what is no function of one row, such as an aggregate.
func (r *rules) describe(ctx context.Context, s *engine.Session, expression string) (t schema.Type, err error) {
	query := r.query(expression, nil, "false") + " WHERE " + expression + " IS NULL"
	err = s.Query(ctx, query, func(rows *sql.Rows) error {
		types, err := rows.ColumnTypes()
		if err != nil || len(types) != 1 {
			return cmp.Or(err, errors.New("this must be one SQL expression"))
		}
		t = schema.TypeOfSQL(types[0].DatabaseTypeName())
		return nil
	})
	return t, err
}

// add appends a rule's step. Its value is wrapped in a list, so that TRY's NULL for an error differs from the rule's own.
func (r *rules) add(ctx context.Context, s *engine.Session, it *rule) error {
	found, err := r.describe(ctx, s, it.sql)
	if err != nil && len(it.present) < len(it.paths) && strings.Contains(err.Error(), "Could not choose a best candidate") {
		it.sql, found, err = "NULL", schema.Unknown, nil // a function of a column that has no type yet
	}
	if err != nil {
		return err
	}
	if it.Key == "check" && found != schema.Bool && len(it.present) == len(it.paths) {
		return fmt.Errorf("%w, and this is %s", errNoCondition, found)
	}
	wrapped := "[" + it.sql + "]"
	if found == schema.JSON {
		wrapped = "[to_json(" + it.sql + ")]"
	}
	// TRY takes no subquery. Without it, the rows that raise an error are found by halving.
	if _, err := r.describe(ctx, s, "TRY("+wrapped+")"); err == nil {
		wrapped = "TRY(" + wrapped + ")"
	}
	list := engine.Ident(fmt.Sprint("tarn:", len(r.steps)))
	value, derived := list+"[1]", ""
	failure := fmt.Sprintf("NOT TRY_CAST(%s AS BOOLEAN) THEN %s", value, engine.Literal("fails the check "+it.Item))
	if it.Key == "derive" {
		c := r.settle(it.Item, found)
		cast := fmt.Sprintf("TRY_CAST(%s AS %s)", value, c.Type.SQL())
		if c.Type == schema.JSON {
			cast = "to_json(" + value + ")"
		}
		inexact := cast + " IS NULL"
		if c.Type == schema.Long && found != schema.Long {
			inexact += fmt.Sprintf(" OR %s <> TRY_CAST(%s AS DOUBLE)", cast, value)
		}
		if c.Type == schema.Unknown {
			cast = "NULL"
		}
		derived = ", " + cast + " AS " + engine.Ident(c.Name)
		failure = fmt.Sprintf("%s IS NOT NULL AND (%s) THEN %s || %[1]s::VARCHAR", value, inexact,
			engine.Literal(fmt.Sprintf("%s: the column is %s, and cannot hold ", it.Part, c.Type)))
	}
	reason := fmt.Sprintf("CASE WHEN %s IS NULL THEN %s WHEN %s END", list, engine.Literal(it.String()+" raises an error for this row"), failure)
	r.steps = append(r.steps, func(rows string) string {
		return withReason(reason, derived, fmt.Sprintf("(SELECT *, %s AS %s FROM %s)", wrapped, list, rows))
	})
	return nil
}

func withReason(reason, derived, rows string) string {
	return fmt.Sprintf("SELECT * REPLACE (coalesce(%s, %s) AS %[1]s)%[3]s FROM %s", reasonColumn, reason, derived, rows)
}

// addBroken appends a step that sets aside the rows which a rule would have had something to say about.
func (r *rules) addBroken(it *rule, fault error) {
	reason := fmt.Sprintf("CASE WHEN %s THEN %s END", cmp.Or(strings.Join(it.present, " OR "), "true"), engine.Literal(fault.Error()))
	var derived string
	if it.Key == "derive" {
		derived = ", NULL AS " + engine.Ident(it.Item)
	}
	r.steps = append(r.steps, func(rows string) string { return withReason(reason, derived, rows) })
}

// settle gives a derived column its expression's type, unless a declaration, a role or stored values hold it to another.
func (r *rules) settle(name string, found schema.Type) schema.Column {
	c := &r.def.Columns[r.def.Index(name)]
	if found == schema.Unknown || found == c.Type || r.def.Declared.TypeOf(name) != schema.Unknown || slices.Contains(r.def.Roles.Named(), name) {
		return *c
	}
	if r.anew || !hasValues(r.stored, *c) || r.widen && c.Type == schema.Long && found == schema.Double && exactAsDouble(r.stored, *c) {
		if c.Type = found; c.ID <= r.stored.LastColumnID() {
			c.ID = max(r.stored.LastColumnID(), slices.MaxFunc(r.def.Columns, func(a, b schema.Column) int { return a.ID - b.ID }).ID) + 1
		}
	}
	return *c
}

// hasValues reports whether any file of a table, which may be nil, has a value in a column.
func hasValues(t *lake.Table, c schema.Column) bool {
	return t != nil && slices.ContainsFunc(t.Files, func(f *lake.File) bool { return f.Stats(c.ID).Nulls < f.Rows })
}

// isRuleError tells an error that the SQL or a value causes from one of the machine, which trying again may cure.
func isRuleError(err error) bool {
	failure, ok := errors.AsType[*duckdb.Error](err)
	return ok && !lake.IsOfFile(failure) && !slices.Contains([]duckdb.ErrorType{
		duckdb.ErrorTypeIO, duckdb.ErrorTypeInterrupt, duckdb.ErrorTypeOutOfMemory, duckdb.ErrorTypeFatal, duckdb.ErrorTypeInternal,
	}, failure.Type)
}

// firstLine leaves out DuckDB's quote of the query, which is not the user's.
func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}
