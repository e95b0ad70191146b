package state

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// SQLite carries a PRAGMA out when it prepares it, and the driver keeps prepared statements.
func TestEachUnsyncedStatementLeavesItsConnectionSynced(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tarn.db")
	require.NoError(t, Create(t.Context(), path, func(*DB) error { return nil }))
	db, err := Open(t.Context(), path)
	require.NoError(t, err)
	defer db.Close()
	db.SetMaxOpenConns(1)
	_, err = db.ExecContext(t.Context(), `CREATE TABLE seen (settings TEXT)`)
	require.NoError(t, err)
	const settings = `SELECT synchronous || ' ' || timeout FROM pragma_synchronous, pragma_busy_timeout`
	for range 3 {
		require.NoError(t, db.ExecUnsynced(t.Context(), `INSERT INTO seen `+settings))
		var during, after string
		require.NoError(t, db.QueryRowContext(t.Context(), `SELECT max(settings), (`+settings+`) FROM seen`).Scan(&during, &after))
		require.Equal(t, []string{"1 2000", "2 60000"}, []string{during, after})
	}
}
