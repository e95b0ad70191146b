// Package laketest gives the tests of other packages a lake to work on.
package laketest

import (
	"database/sql"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/engine"
	"tarn/internal/lake"
)

// New makes a lake and an engine, which end with the test.
func New(t testing.TB, options ...lake.Option) (*lake.Lake, *engine.Engine) {
	return In(t, t.TempDir(), options...)
}

// In is New in a given folder, which may have a lake already.
func In(t testing.TB, dir string, options ...lake.Option) (*lake.Lake, *engine.Engine) {
	l, err := lake.Create(t.Context(), dir, options...)
	require.NoError(t, err)
	eng := engine.New(l.ScratchDir())
	t.Cleanup(func() { require.NoError(t, errors.Join(eng.Close(), l.Close())) })
	return l, eng
}

// Delete commits position deletes for a table's rows that meet a condition.
func Delete(t testing.TB, l *lake.Lake, eng *engine.Engine, table, where string) {
	_, err := l.Commit(t.Context(), table, func(current *lake.Table) (*lake.Change, error) {
		change := &lake.Change{}
		for _, f := range current.Files {
			if _, err := current.Delete(t.Context(), eng, change, f, where); err != nil {
				return nil, err
			}
		}
		return change, nil
	})
	require.NoError(t, err)
}

// Texts are the rows of a query of one column.
func Texts(t testing.TB, eng *engine.Engine, query string) (texts []string) {
	t.Helper()
	require.NoError(t, eng.Query(t.Context(), engine.Statement{SQL: query}, func(rows *sql.Rows) error {
		for rows.Next() {
			texts = append(texts, "")
			if err := rows.Scan(&texts[len(texts)-1]); err != nil {
				return err
			}
		}
		return nil
	}))
	return texts
}
