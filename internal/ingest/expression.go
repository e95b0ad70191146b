package ingest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tarn/internal/engine"
	"tarn/internal/engine/ast"
	"tarn/internal/schema"
)

// expression is the SQL of a rule, and what it reads.
type expression struct {
	// sql is in parentheses.
	sql    string
	tables []string
	// paths are the names that may be the row's columns, each split at its dots.
	paths [][]string
	// lambda says that some of them are parameters.
	lambda bool
}

var (
	// ruleFunctions are the table functions that see nothing but their arguments.
	ruleFunctions = strings.Fields("range generate_series unnest json_each json_tree")
	// keywords are parsed as columns.
	keywords = strings.Fields("current_date current_time current_timestamp localtime localtimestamp")
)

// inspect accepts one expression that writes nothing and reads no files.
func inspect(ctx context.Context, s *engine.Session, table, sql string) (expression, error) {
	e := expression{sql: "(" + sql + "\n)"}
	// Only one whole expression parses both ways.
	bare, err := s.Parse(ctx, "SELECT "+sql)
	if err != nil {
		return e, err
	}
	_, isSelect := bare.Root.(*ast.Select)
	items := slices.DeleteFunc(slices.Clone(bare.Root.Info().Children), func(n ast.Node) bool { return n.Info().Category != ast.Expression })
	if _, err := s.Parse(ctx, "SELECT "+e.sql); err != nil || !isSelect || len(items) != 1 || bare.OpenPivot {
		return e, errors.New("this must be one SQL expression")
	}
	sources := map[string]bool{table: true}
	for n := range ast.All(bare.Root) {
		info := n.Info()
		if len(info.CTEs) > 0 || info.Category == ast.Query && info.Type != "SELECT_NODE" && info.Type != "SET_OPERATION_NODE" {
			return e, errors.New("a subquery must be a SELECT without WITH")
		}
		if e.lambda = e.lambda || info.Type == "LAMBDA"; info.Category == ast.Source {
			sources[ast.Fold(info.Alias)] = true
		}
		switch n := n.(type) {
		case *ast.Show:
			return e, errors.New("a subquery must be a SELECT without WITH")
		case *ast.TableFunction:
			if !slices.Contains(ruleFunctions, n.Name) {
				return e, fmt.Errorf("a rule cannot call %s: load the data into a look-up table, with --time none", n.Name)
			}
		case *ast.Table:
			name := ast.Fold(n.Name)
			if n.Schema != "" || name == table {
				return e, fmt.Errorf("a rule can read only the lake's other tables, and %s is none", n.Name)
			}
			e.tables, sources[name] = append(e.tables, name), true
		case *ast.Column:
			e.paths = append(e.paths, n.Path)
		case *ast.Call:
			if path := strings.Split(n.Name, "."); len(path) > 1 { // as in url.lower()
				e.paths = append(e.paths, path[:len(path)-1])
			}
		}
	}
	for i, path := range e.paths {
		if len(path) > 1 && ast.Fold(path[0]) == table {
			e.paths[i] = path[1:]
		}
	}
	e.paths = slices.DeleteFunc(e.paths, func(path []string) bool {
		return len(path) > 1 && sources[ast.Fold(path[0])] || slices.Contains(keywords, ast.Fold(path[0]))
	})
	return e, nil
}

// scope gives SQL the names that rules use for a row's columns. A dotted name is a member of a struct.
type scope struct {
	value   string
	members map[string]*scope
}

func (s *scope) set(path []string, value string) {
	for _, name := range path {
		if name = ast.Fold(name); s.members[name] == nil {
			s.members[name] = &scope{members: map[string]*scope{}}
		}
		s = s.members[name]
	}
	s.value = value
}

// list has an item "name: value" for each member, which suits both a SELECT and a struct.
func (s *scope) list() string {
	var items []string
	for _, name := range slices.Sorted(maps.Keys(s.members)) {
		member := s.members[name]
		value := member.value
		if value == "" {
			value = "{" + member.list() + "}"
		}
		items = append(items, engine.Ident(name)+": "+value)
	}
	return strings.Join(items, ", ")
}

// resolve finds the column that a name stands for, and cuts off what reaches into a JSON column.
func resolve(def *schema.Table, path []string) (schema.Column, []string, error) {
	for n := 1; n < len(path); n++ {
		if c, err := def.Column(strings.Join(path[:n], ".")); err == nil && c.Type == schema.JSON {
			return c, path[:n], nil
		}
	}
	c, err := def.Column(strings.Join(path, "."))
	return c, path, err
}
