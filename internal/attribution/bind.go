package attribution

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/query"
	"tarn/internal/schema"
)

// lacking says that a table or a column is not there, which the next rows may change.
type lacking struct {
	what  string
	cause error
}

func (l *lacking) Error() string { return l.cause.Error() }

func lackingColumn(t *lake.Table, err error) error {
	if missing, ok := errors.AsType[*schema.NotFoundError](err); ok && missing.Kind == "column" {
		return &lacking{fmt.Sprintf("the column %s of %s", missing.Name, t.Name), fmt.Errorf("in %s: %w", t.Name, err)}
	}
	return err
}

func fault(key, item string, err error) error {
	return &schema.Fault{Part: schema.Part{Key: key, Item: item}, Err: err}
}

// side is one of an attribution's tables, and what it reads there.
type side struct {
	*lake.Table
	time schema.Column
	keys []schema.Column
}

// value is what a column of to is set to.
type value struct {
	query.Expression
	kind   schema.Type
	column schema.Column
}

// bound is an attribution that suits a state of its tables.
type bound struct {
	schema.Attribution
	from, to side
	values   []value
}

// bind takes a from that may be nil. Its errors are of type *schema.Fault, and may wrap a *lacking.
func bind(ctx context.Context, s *engine.Session, a schema.Attribution, from, to *lake.Table) (b *bound, err error) {
	if from == nil {
		return nil, fault("from", "", &lacking{"the table " + a.From, schema.NotFound("table", a.From, nil)})
	}
	b = &bound{Attribution: a}
	if b.to, err = bindSide("to", to, a.Match, func(m schema.Match) string { return m.To }); err != nil {
		return nil, err
	}
	if b.from, err = bindSide("from", from, a.Match, func(m schema.Match) string { return m.From }); err != nil {
		return nil, err
	}
	for _, d := range a.Set {
		v, err := bindValue(ctx, s, from, d)
		if err != nil {
			return nil, err
		}
		if v.column, err = to.Def.Column(d.Column); err != nil || !slices.Contains(to.Def.Declared.Attributed, v.column.Name) {
			return nil, fault("set", d.Column, &lacking{"the column " + d.Column + " of " + to.Name, errors.New("the table does not have it yet")})
		}
		b.values = append(b.values, v)
	}
	return b, nil
}

func bindSide(key string, t *lake.Table, matches []schema.Match, name func(schema.Match) string) (s side, err error) {
	s.Table = t
	if t.Def.Roles.Time == "" {
		if err = fmt.Errorf("the table %s has no time, which the window and the touch need", t.Name); len(t.Files) == 0 && t.Def.Declared.Roles.Time == "" {
			err = &lacking{"the first rows of " + t.Name, err}
		}
		return s, fault(key, "", err)
	}
	s.time = t.Def.Columns[t.Def.Index(t.Def.Roles.Time)]
	for _, m := range matches {
		c, err := t.Def.Column(name(m))
		if err != nil {
			return s, fault("match", m.From, lackingColumn(t, err))
		}
		s.keys = append(s.keys, c)
	}
	return s, nil
}

// bindValue checks an expression over from, and finds its type.
func bindValue(ctx context.Context, s *engine.Session, from *lake.Table, d schema.Derivation) (v value, err error) {
	v.Expression, err = query.CheckExpression(ctx, s, from, d.SQL)
	if v.ReadsClock {
		err = errors.New("it cannot read the clock, since the same rows must always give the same value")
	}
	if err != nil {
		return v, fault("set", d.Column, lackingColumn(from, query.Plain(err)))
	}
	if v.kind, err = v.Type(ctx, s, from); err == nil {
		return v, nil
	}
	if i := slices.IndexFunc(columns(from.Def, v.Columns), func(c schema.Column) bool { return c.Type == schema.Unknown }); i >= 0 {
		err = &lacking{fmt.Sprintf("a value in the column %s of %s", v.Columns[i], from.Name), err}
	}
	return v, fault("set", d.Column, err)
}

func columns(def *schema.Table, names []string) (list []schema.Column) {
	for _, name := range names {
		list = append(list, def.Columns[def.Index(name)])
	}
	return list
}

func hasValues(f *lake.File, list ...schema.Column) bool {
	return slices.ContainsFunc(list, func(c schema.Column) bool { return f.Stats(c.ID).Nulls < f.Rows })
}
