package engine

import (
	"context"
	"strings"
)

// Statements cuts text after each semicolon that is in no string or comment. Rest is what follows the last one, or empty
// if that holds nothing to run.
func (e *Engine) Statements(ctx context.Context, text string) (statements []string, rest string, err error) {
	err = e.WithSession(ctx, "", func(s *Session) error {
		tokens, err := s.Tokens(ctx, text)
		start := -1
		for _, t := range tokens {
			switch {
			case t.Text == ";" && start >= 0:
				statements, start = append(statements, text[start:t.Start]), -1
			case t.Text != ";" && start < 0 && strings.TrimSpace(text[t.Start:]) != "":
				start = t.Start
			}
		}
		if start >= 0 {
			rest = text[start:]
		}
		return err
	})
	return statements, rest, err
}

// Vocabulary lists the dialect's keywords and functions, in lower case.
func (e *Engine) Vocabulary(ctx context.Context) (words []string, err error) {
	const query = `SELECT lower(keyword_name) FROM duckdb_keywords() UNION
		SELECT function_name || '(' FROM duckdb_functions()
		WHERE function_type IN ('scalar', 'aggregate', 'macro', 'window') AND regexp_full_match(function_name, '[a-z][a-z0-9_]*')
			AND NOT starts_with(function_name, 'icu_')
		ORDER BY 1`
	err = e.Query(ctx, Statement{SQL: query}, Into(&words))
	return words, err
}
