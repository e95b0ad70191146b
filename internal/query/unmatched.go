package query

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

// An attribution's unmatched rows are not stored. They are worked out from its two tables, so they are never stale.
type unmatched struct {
	schema.Attribution
	// to is nil if there is no such table.
	to *read
}

// MatchKey is the text by which an attribution compares a column of the source with this alias. So the number 7 matches
// the text 7, even as a double. Empty text matches nothing.
func MatchKey(alias string, c schema.Column) string {
	value := alias + "." + engine.Ident(c.Name)
	switch c.Type {
	case schema.Double:
		return fmt.Sprintf("CASE WHEN %s = trunc(%[1]s) AND abs(%[1]s) < 1e18 THEN %[1]s::BIGINT::VARCHAR ELSE %[1]s::VARCHAR END", value)
	case schema.JSON:
		value = "(" + value + " ->> '$')"
	default:
	}
	return "nullif(" + value + "::VARCHAR, '')"
}

// findUnmatched gives the read for a name such as clicked_unmatched, or nil. It is a read of the attribution's from
// under that name, so the query's filters prune it.
func (p *plan) findUnmatched(ctx context.Context, name string) (*read, error) {
	name = strings.ToLower(name)
	if !strings.HasSuffix(name, schema.UnmatchedSuffix) {
		return nil, nil
	}
	all, err := p.lake.DB().Attributions(ctx)
	i := slices.IndexFunc(all, func(a schema.Attribution) bool { return a.Name+schema.UnmatchedSuffix == name })
	if i < 0 {
		return nil, err
	}
	u := &unmatched{Attribution: all[i]}
	from, err := p.scope.Open(ctx, p.lake, u.From)
	if err != nil {
		return nil, fmt.Errorf("%s has the rows of %s: %w", name, u.From, err)
	}
	if u.to = p.readOf(u.To); u.to == nil {
		to, err := p.scope.find(ctx, p.lake, u.To)
		if err != nil {
			return nil, err
		} else if to != nil {
			u.to = &read{table: to}
			p.reads = append(p.reads, u.to)
		}
	}
	renamed := *from
	renamed.Name, renamed.UUID = name, from.UUID+fmt.Sprint(u.Attribution, from.Def)
	if u.to != nil {
		u.to.mentions = append(u.to.mentions, mention{name: u.To})
		renamed.UUID += fmt.Sprint(u.to.table.Def) // an earlier result must not outlive the columns that it matched by
	}
	return &read{table: &renamed, unmatched: u}, nil
}

// relation selects these columns of the rows that the read stands for.
func (r *read) relation(columns []schema.Column, app string, joined bool) string {
	tests, sourceKeys, targetKeys := r.unmatched.tests(r.table.Def, app)
	if len(tests) == 0 {
		return r.table.Relation(r.files, lake.RelationOptions{Columns: columns, Joined: joined, Within: r.within, FirstRows: r.firstRows})
	}
	var list []string
	for _, c := range columns {
		list = append(list, "source."+engine.Ident(c.Name))
	}
	// The join holds its right side in memory, so that is cut down to the rows that may match.
	to, source := r.unmatched.to, r.table.Relation(r.files, lake.RelationOptions{})
	targets := fmt.Sprintf("FROM (%s) target WHERE hash(%s) IN (SELECT hash(%s) FROM (%s) source)",
		to.table.Relation(to.files, lake.RelationOptions{}), strings.Join(targetKeys, ", "), strings.Join(sourceKeys, ", "), source)
	return fmt.Sprintf("SELECT %s FROM (%s) source ANTI JOIN (%s) target ON %s", strings.Join(list, ", "), source, targets, strings.Join(tests, " AND "))
}

// tests are the conditions for a match within an app, which may be empty. There are none if nothing can match.
func (u *unmatched) tests(from *schema.Table, app string) (tests, sourceKeys, targetKeys []string) {
	if u == nil || u.to == nil || from.Roles.Time == "" || u.to.table.Def.Roles.Time == "" {
		return nil, nil, nil
	}
	to := u.to.table.Def
	for _, m := range u.Match {
		source, sourceErr := from.Column(m.From)
		target, targetErr := to.Column(m.To)
		if sourceErr != nil || targetErr != nil {
			return nil, nil, nil
		}
		sourceKeys, targetKeys = append(sourceKeys, MatchKey("source", source)), append(targetKeys, MatchKey("target", target))
		tests = append(tests, MatchKey("source", source)+" = "+MatchKey("target", target))
	}
	if app != "" {
		tests = append(tests, "target."+engine.Ident(to.Roles.App)+" = "+engine.Literal(app))
	}
	return append(tests, fmt.Sprintf("epoch_us(source.%s) - epoch_us(target.%s) BETWEEN 0 AND %d", engine.Ident(from.Roles.Time), engine.Ident(to.Roles.Time), u.WindowMicros())), sourceKeys, targetKeys
}
