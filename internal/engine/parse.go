package engine

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"tarn/internal/engine/ast"
)

// Parsed is one statement that DuckDB takes for a SELECT. Its CTEs may still write.
type Parsed struct {
	Root ast.Node
	// OpenPivot is set if a PIVOT lists no values. Root then has a stand-in for them, and must not be run.
	OpenPivot bool
}

// Parse reads exactly one SELECT, and runs nothing of it.
func (s *Session) Parse(ctx context.Context, text string) (Parsed, error) {
	// DuckDB would run only what stands before a NUL.
	if strings.Contains(text, "\x00") || !utf8.ValidString(text) {
		return Parsed{}, errors.New("the query must be UTF-8 text without NUL characters")
	}
	queries, err := s.serialize(ctx, text)
	openPivot := errors.Is(err, ast.ErrNotSelect)
	if openPivot {
		var tokens []Token
		if tokens, err = s.Tokens(ctx, text); err == nil {
			queries, err = s.serialize(ctx, closePivots(text, tokens))
		}
	}
	switch {
	case err != nil:
		return Parsed{}, err
	case len(queries) == 0:
		return Parsed{}, errors.New("the query is empty: give one SELECT")
	case len(queries) > 1:
		return Parsed{}, fmt.Errorf("only one SELECT can be run, and this is %d statements", len(queries))
	}
	return Parsed{Root: queries[0], OpenPivot: openPivot}, nil
}

func (s *Session) serialize(ctx context.Context, text string) ([]ast.Node, error) {
	var serialized string
	if err := s.conn.QueryRowContext(ctx, "SELECT json_serialize_sql("+Literal(text)+")::VARCHAR").Scan(&serialized); err != nil {
		return nil, err
	}
	return ast.Decode(serialized)
}

// SQL turns a query or an expression back into text.
func (s *Session) SQL(ctx context.Context, n ast.Node) (string, error) {
	serialized, err := ast.Encode(n)
	if err != nil {
		return "", err
	}
	var text string
	err = s.conn.QueryRowContext(ctx, "SELECT json_deserialize_sql("+Literal(serialized)+")").Scan(&text)
	if n.Info().Category == ast.Expression {
		text = strings.TrimPrefix(text, "SELECT ")
	}
	return text, err
}

// Token is a word, a sign or a literal of a query.
type Token struct {
	Start int    // in bytes
	Text  string // with any quotes
	// Literal is set for a number or a text.
	Literal bool
}

// Tokens leaves out comments.
func (s *Session) Tokens(ctx context.Context, text string) (tokens []Token, err error) {
	// DuckDB takes the dot of a.b for a number.
	query := "SELECT start, word, token_type::VARCHAR LIKE '%LITERAL' AND word <> '.' FROM sql_tokenize(" + Literal(text) + ") WHERE token_type <> 'COMMENT'"
	err = s.queryAsIs(ctx, query, func(rows *sql.Rows) error {
		for rows.Next() {
			var t Token
			if err := rows.Scan(&t.Start, &t.Text, &t.Literal); err != nil {
				return err
			}
			tokens = append(tokens, t)
		}
		return nil
	})
	return tokens, err
}

// subquery puts the text of one statement in parentheses.
func (s *Session) subquery(ctx context.Context, text string) (string, error) {
	text, err := s.bare(ctx, text)
	return "(" + text + "\n)", err
}

// bare is the text of one statement without semicolons.
func (s *Session) bare(ctx context.Context, text string) (string, error) {
	if !strings.Contains(text, ";") {
		return text, nil
	}
	tokens, err := s.Tokens(ctx, text)
	bare := []byte(text)
	for _, t := range tokens {
		if t.Text == ";" {
			bare[t.Start] = ' '
		}
	}
	return string(bare), err
}

var pivotListEnds = []string{"using", "group", "order", "limit", "offset", "union", "except", "intersect", ")", ";"}

// closePivots gives an IN list to each column of "PIVOT … ON columns" that has none. Without one, DuckDB makes two
// statements of the query and will not give their tree.
func closePivots(text string, tokens []Token) string {
	// One for each open bracket.
	type level struct{ pivot, on, listed bool }
	levels := []level{{}}
	var closed strings.Builder
	copied := 0
	for _, t := range append(tokens, Token{Start: len(text), Text: ";"}) {
		l, word := &levels[len(levels)-1], ast.Fold(t.Text)
		if ends := slices.Contains(pivotListEnds, word); l.on && (ends || word == ",") {
			if !l.listed {
				closed.WriteString(text[copied:t.Start] + "\nIN (pivot_value) ")
				copied = t.Start
			}
			*l = level{on: !ends}
		}
		switch word {
		case "pivot", "pivot_wider":
			l.pivot = true
		case "on":
			l.on = l.pivot
		case "in":
			l.listed = l.on
		case "(", "[", "{", "case":
			levels = append(levels, level{})
		case ")", "]", "}", "end":
			levels = levels[:max(1, len(levels)-1)]
		}
	}
	return closed.String() + text[copied:]
}
