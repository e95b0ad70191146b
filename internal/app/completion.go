package app

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"tarn/internal/engine"
	"tarn/internal/engine/remote"
	"tarn/internal/engine/trinosql"
	"tarn/internal/schema"
)

// Statements is that of engine.Engine.
func (a *App) Statements(ctx context.Context, engineName, text string) (statements []string, rest string, err error) {
	if remote.Is(engineName) {
		statements, rest = trinosql.Statements(text)
		return statements, rest, nil
	}
	return a.engine.Statements(ctx, text)
}

var (
	sqlWord     = regexp.MustCompile(`[\pL\pN_]+`)
	lastWord    = regexp.MustCompile(`[\pL\pN_]*$`)
	beforeTable = regexp.MustCompile(`(?i)(\b(from|join|describe|summarize)|^\.columns)\s+[\pL\pN_]*$`)
	plainName   = regexp.MustCompile(`^[\pL_][\pL\pN_]*$`)
)

// Complete offers what may replace the word that is being typed between two parts of a query: after FROM a table, and
// elsewhere a column or, if none fits, a keyword or function. What it cannot read, it does not offer.
func (a *App) Complete(ctx context.Context, before, after string) (typed string, choices []string) {
	typed = lastWord.FindString(before)
	fitting := func(names []string) []string {
		names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, strings.ToLower(typed)) })
		slices.Sort(names)
		return slices.Compact(names)
	}
	tables, _ := a.lake.Tables(ctx)
	tables = slices.DeleteFunc(tables, schema.IsProbe)
	if beforeTable.MatchString(before) {
		return typed, fitting(tables)
	}
	choices = fitting(a.columnsOf(ctx, tables, sqlWord.FindAllString(strings.ToLower(before+after), -1)))
	for i, name := range choices {
		if !plainName.MatchString(name) {
			choices[i] = engine.Ident(name)
		}
	}
	if len(choices) > 0 || typed == "" {
		return typed, choices
	}
	words, _ := a.engine.Vocabulary(ctx)
	if choices = fitting(words); typed == strings.ToUpper(typed) {
		for i := range choices {
			choices[i] = strings.ToUpper(choices[i])
		}
	}
	return typed, choices
}

// columnsOf lists those of the tables among the words or, while there are none, of all that users made.
func (a *App) columnsOf(ctx context.Context, tables, words []string) (columns []string) {
	named := slices.ContainsFunc(tables, func(name string) bool { return slices.Contains(words, name) })
	for _, name := range tables {
		if slices.Contains(words, name) || !named && !schema.IsCompanion(name) {
			if t, _ := a.lake.Find(ctx, name); t != nil {
				columns = append(columns, t.Def.ColumnNames()...)
			}
		}
	}
	return columns
}
