package cli

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/lake"
)

func TestARepeatedDeleteFinishesAKilledOne(t *testing.T) {
	t.Parallel()
	w := workplace{t, t.TempDir()}
	for name, content := range map[string]string{
		"views.csv":  "id,timestamp\na,2025-01-01 10:00:00\n",
		"clicks.csv": "view,timestamp\na,2025-01-01 11:00:00\n",
		"ads.yaml":   "attributions: {clicked: {from: clicks, to: views, match: {view: id}, set: {clicked_at: timestamp}}}",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(w.dir, name), []byte(content), 0o600))
	}
	for _, args := range [][]string{{"load", "views", "views.csv"}, {"load", "clicks", "clicks.csv"}, {"apply", "ads.yaml"}} {
		require.NotEmpty(t, w.row(args...), args)
	}

	// This is all that a delete has done if it is killed after its commit.
	l, err := lake.Open(t.Context(), filepath.Join(w.dir, "tarn-data"))
	require.NoError(t, err)
	defer l.Close()
	_, err = l.Commit(t.Context(), "clicks", func(clicks *lake.Table) (*lake.Change, error) {
		return &lake.Change{Action: "delete", Remove: clicks.Files}, nil
	})
	require.NoError(t, err)
	require.Equal(t, "1", w.row("sql", "SELECT count(clicked_at) FROM views"))

	require.Equal(t, "clicks,0,0", w.row("table", "delete", "clicks", "--where", "true"))
	require.Equal(t, "0", w.row("sql", "SELECT count(clicked_at) FROM views"))
}
