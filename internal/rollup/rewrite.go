package rollup

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"tarn/internal/engine"
	"tarn/internal/engine/ast"
	"tarn/internal/memo"
)

func placeholder(kind string, i int) string { return engine.Ident(placeholderName(kind, i)) }

func placeholderName(kind string, i int) string { return fmt.Sprint(ownPrefix, kind, ":", i) }

var rewrites = memo.New[string](16 << 20)

// replacements are those that the block's text gets.
func (b *block) replacements() []replacement {
	if !b.served {
		return b.shortcuts
	}
	return slices.DeleteFunc(slices.Concat(b.aggregates, b.shortcuts), func(r replacement) bool { return r.sql == "" })
}

// rewritten is the query with the replacements of some blocks, and a placeholder for the table of each that is served.
// It depends on neither the data nor the rollups chosen.
func (q *Query) rewritten(ctx context.Context, s *engine.Session, blocks []*block) (string, error) {
	var key strings.Builder
	for _, b := range blocks {
		start, _, _ := b.table.Place()
		fmt.Fprintln(&key, start, b.served, b.need.Measures)
		for _, r := range b.replacements() {
			key.WriteString(r.sql + "\n")
		}
	}
	key.WriteString("\x00" + q.Text)
	text, _, err := memo.Get(ctx, rewrites, key.String(), func() (string, int, error) {
		text, err := q.rewrite(ctx, s, blocks)
		return text, key.Len() + len(text), err
	})
	return text, err
}

func (q *Query) rewrite(ctx context.Context, s *engine.Session, blocks []*block) (string, error) {
	edits := ast.Edits{Names: map[ast.Node]string{}, Aliases: map[ast.Node]string{}, Appended: map[ast.Node]string{}}
	var pieces []ast.Node
	served := 0
	for _, b := range blocks {
		if b.served {
			edits.Names[b.table], edits.Aliases[b.table] = placeholderName("table", served), nameOf(b.table)
			served++
			for _, l := range b.layers {
				if !slices.ContainsFunc(l.Outputs(), isStar) {
					edits.Appended[l.Select] = placeholderName("parts", 0)
				}
			}
		}
		for _, r := range b.replacements() {
			edits.Names[r.node] = placeholderName("replaced", len(edits.Names))
		}
		pieces = append(pieces, b.pieces...)
	}
	// An output without an alias is named by its text, which must stay the name.
	unnamed := changedOutputs(q.Root, edits)
	for i, output := range unnamed {
		edits.Aliases[output] = placeholderName("name", i)
	}
	texts, err := render(ctx, s, edits.Apply(q.Root), append(pieces, unnamed...))
	if err != nil {
		return "", err
	}
	root, texts := texts[0], texts[1:]
	fills := []string{placeholder("parts", 0), "COLUMNS('^" + ownPrefix + "')"}
	for _, b := range blocks {
		var own []string
		for i := range b.pieces {
			own = append(own, placeholder("piece", i), "("+texts[i]+")")
		}
		texts = texts[len(b.pieces):]
		for _, r := range b.replacements() {
			fills = append(fills, engine.Ident(edits.Names[r.node]), strings.NewReplacer(own...).Replace(r.sql))
		}
	}
	for i, name := range texts {
		fills = append(fills, placeholder("name", i), engine.Ident(name))
	}
	return strings.NewReplacer(fills...).Replace(root), nil
}

func changedOutputs(root ast.Node, edits ast.Edits) (outputs []ast.Node) {
	for n := range ast.All(root) {
		s, ok := n.(*ast.Select)
		if !ok {
			continue
		}
		for _, output := range s.Outputs() {
			changed := slices.ContainsFunc(slices.Collect(ast.All(output)), func(n ast.Node) bool { return edits.Names[n] != "" })
			if changed && output.Info().Alias == "" {
				outputs = append(outputs, output)
			}
		}
	}
	return outputs
}

// render has DuckDB write a query, and then some expressions without their aliases, in one round trip.
func render(ctx context.Context, s *engine.Session, root ast.Node, expressions []ast.Node) (texts []string, err error) {
	trees := []ast.Node{root}
	for _, n := range expressions {
		trees = append(trees, ast.Edits{Aliases: map[ast.Node]string{n: ""}}.Apply(n))
	}
	literals := make([]string, len(trees))
	for i, tree := range trees {
		encoded, err := ast.Encode(tree)
		if err != nil {
			return nil, err
		}
		literals[i] = engine.Literal(encoded)
	}
	err = s.Query(ctx, "SELECT json_deserialize_sql(unnest(["+strings.Join(literals, ", ")+"]))", func(rows *sql.Rows) error {
		for rows.Next() {
			var text string
			if err := rows.Scan(&text); err != nil {
				return err
			}
			if texts != nil {
				text = strings.TrimPrefix(text, "SELECT ")
			}
			texts = append(texts, text)
		}
		return nil
	})
	return texts, err
}

// rows is what a block reads in the place of its table. It has every column that the block names, if only as a null,
// so that each name means what it did.
func (b *block) rows(rd *reading) string {
	named := map[string]bool{b.def().Roles.App: b.query.WithApp}
	addWords(named, b.node)
	for _, l := range b.layers {
		addWords(named, l.Select)
	}
	s := b.need.shape(b.def())
	s.keys = slices.DeleteFunc(s.keys, func(key string) bool { return !named[key] })
	for _, c := range b.def().Columns {
		if named[c.Name] && !slices.Contains(s.keys, c.Name) {
			s.nulls = append(s.nulls, c)
		}
	}
	return rd.relation(s)
}

func addWords(words map[string]bool, root ast.Node) {
	for n := range ast.All(root) {
		for _, word := range n.Info().Words {
			words[ast.Fold(word)] = true
		}
	}
}
