package audience

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"tarn/internal/engine"
)

// counter works on the ids themselves, in the temporary tables of one session.
type counter struct {
	*question
	session *engine.Session
	prefix  string
	tables  int
	// filled names the tables of remote events that the session has.
	filled []string
}

// withCounter refuses leaves whose events are gone.
func (q *question) withCounter(ctx context.Context, leaves []*leaf, use func(*counter) error) error {
	if err := q.checkRows(leaves); err != nil {
		return err
	}
	err := q.engine.WithSession(ctx, q.zone.String(), func(s *engine.Session) error { return use(&counter{question: q, session: s}) })
	if err == nil {
		q.result.Method = ByScan
	}
	return err
}

// count is the exact size.
func (q *question) count(ctx context.Context, t *tree) (size Size, err error) {
	err = q.withCounter(ctx, t.leaves(), func(c *counter) error {
		members, err := c.members(ctx, t, "")
		if err != nil {
			return err
		}
		return c.each(ctx, "SELECT count(*) FROM ("+members+")", func() { size = exactly(size.Estimate) }, &size.Estimate)
	})
	return size, err
}

// members is a query for the tree's ids, among those of a table unless that is empty. The smallest operand of an
// intersection and the first of a difference are found first, and the others are only searched for those users.
func (c *counter) members(ctx context.Context, t *tree, among string) (query string, err error) {
	switch {
	case t.leaf != nil:
		if c.Explain {
			whose := ""
			if among != "" {
				whose = ", only of the users found so far"
			}
			c.explain("%s: ids from %d of %d files%s", t.leaf.Criterion, len(t.leaf.files()), len(c.table.Files), whose)
		}
		c.explainRemote(t.leaf)
		return t.leaf.selectUsers(c.scanned(), among), nil
	case len(t.operands) == 1:
		return c.members(ctx, t.operands[0], among)
	case t.op == Intersect:
		operands := smallestFirst(t.operands)
		for _, operand := range operands[:len(operands)-1] {
			if among, err = c.store(ctx, operand, among); err != nil {
				return "", err
			}
		}
		return c.members(ctx, operands[len(operands)-1], among)
	case t.op == Except:
		if among, err = c.store(ctx, t.operands[0], among); err != nil {
			return "", err
		}
		query, err = c.members(ctx, &tree{op: Union, operands: t.operands[1:]}, among)
		return fmt.Sprintf("FROM %s ANTI JOIN (%s) USING (%s)", among, query, engine.Ident(c.table.Def.Roles.User)), err
	}
	var half [2]string
	for i, operands := range [2][]*tree{t.operands[:len(t.operands)/2], t.operands[len(t.operands)/2:]} {
		if half[i], err = c.members(ctx, &tree{op: Union, operands: operands}, among); err != nil {
			return "", err
		}
	}
	return "(" + strings.Join(half[:], ") UNION (") + ")", nil
}

// smallestFirst goes by what estimates have found, and else by the rows that may match.
func smallestFirst(operands []*tree) []*tree {
	most := map[*tree]int64{}
	for _, operand := range operands {
		size, _ := operand.users().size() // any order gives the same users
		most[operand] = size.Upper
	}
	return slices.SortedStableFunc(slices.Values(operands), func(a, b *tree) int { return cmp.Compare(most[a], most[b]) })
}

// store puts the tree's ids in a table, and returns its quoted name.
func (c *counter) store(ctx context.Context, t *tree, among string) (string, error) {
	members, err := c.members(ctx, t, among)
	if err != nil {
		return "", err
	}
	c.tables++
	name := engine.Ident(fmt.Sprint("tarn:users:", c.prefix, ":", c.tables))
	return name, c.create(ctx, name, members)
}

func (c *counter) create(ctx context.Context, table, query string) error {
	if err := c.fill(ctx, query); err != nil {
		return err
	}
	return c.session.Exec(ctx, "CREATE OR REPLACE TEMP TABLE "+table+" AS "+query)
}

// each scans every row of a query into cells, and then calls use.
func (c *counter) each(ctx context.Context, query string, use func(), cells ...any) error {
	if err := c.fill(ctx, query); err != nil {
		return err
	}
	return c.session.Query(ctx, query, func(rows *sql.Rows) error {
		for rows.Next() {
			if err := rows.Scan(cells...); err != nil {
				return err
			}
			use()
		}
		return nil
	})
}

// eachText passes on the values of a query with one column of text.
func (q *question) eachText(ctx context.Context, query string, use func([]byte)) error {
	return q.engine.WithSession(ctx, q.zone.String(), func(s *engine.Session) error {
		var text sql.RawBytes
		return (&counter{question: q, session: s}).each(ctx, query, func() { use(text) }, &text)
	})
}
