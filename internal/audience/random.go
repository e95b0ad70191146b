package audience

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"

	"tarn/internal/derive"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

// commonValues is how many values of each column random criteria choose from.
const commonValues = 20

// RandomCases makes up trees over a table's own days, apps, events and indexed attributes. Each is named by its JSON.
func (e *Evaluator) RandomCases(ctx context.Context, table string, n int, seed uint64) (cases []Case, err error) {
	defer e.lake.Lease()()
	q, err := e.prepare(ctx, Request{Table: table, Definition: &Node{Criterion: &Criterion{}}}, "")
	if err != nil {
		return nil, err
	}
	def := q.table.Def
	m := maker{Rand: rand.New(rand.NewPCG(seed, 0)), def: def, values: map[string][]string{}}
	m.days, m.dated, _ = q.daysIn(derive.Always) // without a time column, criteria have no days
	for _, name := range slices.Concat([]string{def.Roles.App, def.Roles.Event}, def.Indexed) {
		if def.Index(name) < 0 {
			continue
		}
		relation := q.table.Relation(q.table.Files, lake.RelationOptions{Columns: []schema.Column{columnOf(q.table, name)}})
		common := fmt.Sprintf("SELECT %s::VARCHAR FROM (%s) WHERE %[1]s IS NOT NULL GROUP BY %[1]s ORDER BY count(*) DESC, 1 LIMIT %[3]d",
			engine.Ident(name), relation, commonValues)
		if err := q.eachText(ctx, common, func(value []byte) { m.values[name] = append(m.values[name], string(value)) }); err != nil {
			return nil, err
		}
	}
	for range n {
		text, err := json.Marshal(m.tree(2))
		if err != nil {
			return nil, err
		}
		definition, err := Parse(text)
		if err != nil {
			return nil, err
		}
		cases = append(cases, Case{Name: string(text), Request: Request{Table: table, Definition: definition}})
	}
	return cases, nil
}

type maker struct {
	*rand.Rand
	def    *schema.Table
	values map[string][]string // the most common first
	days   dayRange
	dated  bool
}

func (m maker) tree(depth int) map[string]any {
	if depth == 0 || m.IntN(3) == 0 {
		return m.criterion()
	}
	return map[string]any{string([]Op{Union, Intersect, Except}[m.IntN(3)]): []any{m.tree(depth - 1), m.tree(depth - 1)}}
}

func (m maker) criterion() map[string]any {
	fields, attrs := map[string]any{}, map[string]any{}
	sometimes := func(into map[string]any, field, column string) {
		if values := m.values[column]; len(values) > 0 && m.IntN(2) == 0 {
			into[field] = values[m.IntN(1+m.IntN(len(values)))]
		}
	}
	sometimes(fields, "app", m.def.Roles.App)
	sometimes(fields, "event", m.def.Roles.Event)
	if len(m.def.Indexed) > 0 {
		column := m.def.Indexed[m.IntN(len(m.def.Indexed))]
		if sometimes(attrs, column, column); len(attrs) > 0 {
			fields["attrs"] = attrs
		}
	}
	if m.dated && m.IntN(4) > 0 {
		a, b := m.days.first+m.Int32N(m.days.last-m.days.first+1), m.days.first+m.Int32N(m.days.last-m.days.first+1)
		fields["from"], fields["to"] = schema.Daily.Label(min(a, b)), schema.Daily.Label(max(a, b))
	}
	if m.IntN(10) == 0 {
		fields["min_count"] = 2
	}
	return fields
}
