package attribution

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"tarn/internal/engine"
	"tarn/internal/ingest"
	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/wrangle"
)

// checker tries attributions, in order, on the tables that the earlier ones will leave.
type checker struct {
	lake   *lake.Lake
	tables Tables
	all    []schema.Attribution
	drafts map[string]*lake.Table
}

func (c *checker) table(ctx context.Context, name string) (*lake.Table, error) {
	if c.drafts[name] != nil {
		return c.drafts[name], nil
	}
	t, err := c.tables(ctx, name)
	if t != nil || err != nil {
		return t, err
	}
	def, err := wrangle.Declare(nil, schema.Declaration{}, 0, true)
	return c.lake.Draft(name, def, nil), err
}

// check takes a column that is missing for a mistake only in a table that has rows.
func (c *checker) check(ctx context.Context, s *engine.Session, a schema.Attribution) error {
	from, fromErr := c.table(ctx, a.From)
	to, toErr := c.table(ctx, a.To)
	clash, clashErr := c.tables(ctx, a.Name+schema.UnmatchedSuffix)
	if err := errors.Join(fromErr, toErr, clashErr); err != nil {
		return err
	} else if clash != nil {
		return fmt.Errorf("the table %s has the name of its unmatched rows: choose another", clash.Name)
	}
	var mistake error
	note := func(t *lake.Table, err error) {
		if _, waits := errors.AsType[*lacking](err); !waits || len(t.Files) > 0 {
			mistake = cmp.Or(mistake, err)
		}
	}
	_, err := bindSide("from", from, a.Match, func(m schema.Match) string { return m.From })
	note(from, err)
	_, err = bindSide("to", to, a.Match, func(m schema.Match) string { return m.To })
	note(to, err)
	types := map[string]schema.Type{}
	for _, d := range a.Set {
		v, err := bindValue(ctx, s, from, d)
		note(from, err)
		note(to, c.checkSoleWriter(ctx, s, a, to, d.Column))
		types[d.Column] = v.kind
	}
	names := slices.Compact(slices.Sorted(slices.Values(append(columnsSet([]schema.Attribution{a}, a.To), to.Def.Declared.Attributed...))))
	def, err := withColumns(to, 0, names, types)
	if err == nil {
		c.drafts[a.To] = c.lake.Draft(a.To, def, to.Files)
	}
	return cmp.Or(mistake, err)
}

func (c *checker) checkSoleWriter(ctx context.Context, s *engine.Session, a schema.Attribution, to *lake.Table, column string) error {
	for _, other := range c.all {
		if other.Name != a.Name && other.Sets(a.To, column) {
			return fault("set", column, fmt.Errorf("the attribution %s sets that column too", other.Name))
		}
	}
	rules := slices.Clone(to.Def.Declared.Check)
	for _, d := range to.Def.Declared.Derive {
		rules = append(rules, d.SQL)
	}
	for _, rule := range rules {
		if ingest.Mentions(ctx, s, to.Name, rule, column) {
			return fault("set", column, fmt.Errorf("the rule %q of %s reads that column, and would see it only while it is empty", rule, to.Name))
		}
	}
	return nil
}
