package explore

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"

	"tarn/internal/engine"
	"tarn/internal/rollup"
)

// List has a dimension's top values by the view's Sort, and those that its filter names. It heeds only the filters on
// other columns.
type List struct {
	Dimension string `json:"dimension"`
	// Values counts all that have rows.
	Values int `json:"values"`
	// Total is that of all values, if the measure is additive.
	Total   *Number `json:"total,omitempty"`
	Entries []Entry `json:"entries"`
}

// Entry is one line of a list.
type Entry struct {
	Value  Value   `json:"value"`
	Amount Number  `json:"amount"`
	Before *Number `json:"before,omitempty"`
}

const (
	// queriesAtOnce leaves turns for other people.
	queriesAtOnce = 4
	// slowRows is the size of a scan from which rollups are asked for before the first click needs them.
	slowRows = 1_000_000
)

// Lists gets the view's top lists.
//
// A rollup by all their dimensions would be as large as the table, and a scan for each list would read the filters'
// columns again and again. So a list that a rollup serves is a query of its own, and the others share one scan.
func (p *Plan) Lists(ctx context.Context, run Runner) ([]List, error) {
	var passes [][]string
	var shared []string
	for _, name := range p.Dimensions {
		if p.FilterOn(name).Values != nil || p.served(name) {
			passes = append(passes, []string{name})
		} else {
			shared = append(shared, name)
		}
	}
	if shared != nil {
		passes = slices.Insert(passes, 0, shared)
	}
	lists := make([]List, len(p.Dimensions))
	queries, ctx := errgroup.WithContext(ctx)
	queries.SetLimit(queriesAtOnce)
	for _, names := range passes {
		queries.Go(func() error {
			found, err := p.pass(ctx, run, names, "")
			for _, list := range found {
				lists[slices.Index(p.Dimensions, list.Dimension)] = list
			}
			return err
		})
	}
	return lists, queries.Wait()
}

// Search is the list of a column's values that hold some text, in any case.
func (p *Plan) Search(ctx context.Context, run Runner, column, text string) (List, error) {
	c, err := dimensionOf(p.Outline.Def, column)
	if err != nil {
		return List{}, err
	}
	lists, err := p.pass(ctx, run, []string{c.Name}, text)
	if err != nil {
		return List{}, err
	}
	return lists[0], nil
}

// need is the rollup that serves a list of each of these columns.
func (p *Plan) need(columns ...string) rollup.Definition {
	need := rollup.Definition{Table: p.Table, Dimensions: slices.Clone(columns), Grain: rollup.Day, Zones: []string{p.Timezone}}
	if p.Days() == 0 {
		need.Grain = rollup.Hour
	}
	if app := p.Outline.Def.Roles.App; app != "" {
		need.Dimensions = append(need.Dimensions, app)
	}
	for _, f := range p.Filters {
		need.Dimensions = append(need.Dimensions, f.Column)
	}
	p.Sort.require(&need)
	need, _ = need.Resolve(p.Outline.Def) // the plan has checked every name
	return need.Merge(need)
}

func (p *Plan) served(column string) bool {
	need := p.need(column)
	return slices.ContainsFunc(p.Outline.Rollups, func(d rollup.Definition) bool { return d.Serves(need) })
}

// parts are the rollups that would take a shared scan's place, and on a large table those for the first click.
func (p *Plan) parts(names []string) (needs []rollup.Definition) {
	for _, name := range names {
		needs = append(needs, p.need(name))
	}
	if len(p.Filters) > 0 || p.Outline.rowsIn(p.To.Sub(p.From)) < slowRows {
		return needs
	}
	likely := p.Dimensions[:min(len(p.Dimensions), usualLists)]
	for i, clicked := range likely {
		for _, listed := range likely[:i] {
			needs = append(needs, p.need(clicked, listed))
		}
	}
	return needs
}

// pass gets the lists of some columns with one query. A column that has a filter comes alone.
func (p *Plan) pass(ctx context.Context, run Runner, names []string, search string) ([]List, error) {
	q := Query{SQL: p.listSQL(names, search), Timezone: p.Timezone, Unlogged: search != ""}
	if len(names) > 1 {
		q.Parts = p.parts(names)
	}
	rows, err := run(ctx, q)
	if err != nil {
		return nil, err
	}
	lists := make([]List, len(names))
	for i, name := range names {
		lists[i] = List{Dimension: name, Entries: []Entry{}}
	}
	for _, row := range rows {
		list := &lists[int(NumberOf(row[0]))]
		column, _ := p.Outline.Def.Column(list.Dimension)
		value, _ := ValueOf(row[1]).as(column) // one that no filter could name stays as it is
		list.Values, list.Entries = int(NumberOf(row[2])), append(list.Entries, p.entry(value, row[3], row[4]))
		if p.Sort.Additive() {
			list.Total = new(p.Sort.read(row[5]))
		}
	}
	for _, value := range p.FilterOn(names[0]).Values {
		if own := &lists[0]; search == "" && !slices.ContainsFunc(own.Entries, func(e Entry) bool { return e.Value == value }) {
			own.Entries = append(own.Entries, Entry{Value: value, Amount: p.Sort.read(engine.Cell{})})
		}
	}
	return lists, nil
}

func (p *Plan) entry(value Value, amount, before engine.Cell) Entry {
	e := Entry{Value: value, Amount: p.Sort.read(amount)}
	if p.Compare {
		e.Before = new(p.Sort.read(before))
	}
	return e
}

// listSQL selects a list's index, a value, the list's number of values, the amount, that of the period before, and the list's sum.
func (p *Plan) listSQL(names []string, search string) string {
	index, named := "0", "false"
	if len(names) > 1 {
		index = "CASE"
		for i, name := range names {
			index += " WHEN grouping(" + engine.Ident(name) + ") = 0 THEN " + strconv.Itoa(i)
		}
		index += " END"
	} else if own := p.FilterOn(names[0]); own.Values != nil {
		own.Exclude = false
		named = own.sql()
	}
	value := joinAll(names, func(name string) string { return engine.Ident(name) + "::VARCHAR" })
	groups := func(s Span, alias string) string {
		return fmt.Sprintf("(SELECT %s, coalesce(%s), %s, %s FROM %s WHERE %s GROUP BY GROUPING SETS (%s)) AS %s(list, value, named, amount)",
			index, value, named, p.Sort.SQL(), p.Source(), p.where(s, p.Unfiltered(names[0]).Filters), joinAll(names, engine.Ident), alias)
	}
	from, before := groups(p.Span, "a"), "NULL::DOUBLE"
	if p.Compare {
		from, before = from+" LEFT JOIN "+groups(p.Before(), "b")+" ON a.list = b.list AND a.value IS NOT DISTINCT FROM b.value", "b.amount"
	}
	if search != "" {
		from += " WHERE contains(lower(a.value), lower(" + engine.Literal(search) + "))"
	}
	const order = "a.amount DESC NULLS LAST, a.value"
	return fmt.Sprintf("SELECT a.list, a.value, count(*) OVER (PARTITION BY a.list), a.amount, %s, sum(a.amount) OVER (PARTITION BY a.list) FROM %s "+
		"QUALIFY row_number() OVER (PARTITION BY a.list ORDER BY %s) <= %d OR a.named ORDER BY a.list, %[3]s", before, from, order, p.Top)
}
