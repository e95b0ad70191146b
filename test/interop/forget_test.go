package interop

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/testenv"
)

const forgetDefinitions = `
tables:
  impressions: {time: timestamp, id: id, user: user_id, partition: [day, owner, "bucket(2, id)"], sort: [owner, timestamp]}
  clicks: {time: timestamp, user: user_id, partition: [month, user_id]}
attributions:
  clicked: {from: clicks, to: impressions, match: {impression_id: id}, window: 7d, set: {clicker: user_id}}
jobs:
  daily:
    interval: day
    needs: [impressions]
    into: daily
    sql: SELECT owner, list(clicker) AS clickers, count(*) AS n FROM impressions WHERE timestamp >= $start AND timestamp < $end GROUP BY 1
`

func TestForgetWhereFeaturesMeet(t *testing.T) {
	testenv.Need(t, pyiceberg)
	const ann = "aaa.ann@example.org"
	dir := t.TempDir()
	lake := filepath.Join(dir, "lake")
	write := func(name, content string) string {
		path := filepath.Join(dir, name)
		require.NoError(t, os.WriteFile(path, []byte(strings.ReplaceAll(content, "ANN", ann)), 0o600))
		return path
	}
	url := testenv.Postgres(t)
	config := write("tarn.yaml", "database: "+url)
	type answer struct {
		Rows     any
		Metadata string `json:"metadata_location"`
	}
	do := func(args ...string) answer { return tarn[answer](t, lake, append(args, "--config", config)...) }
	dump := func() string {
		out, err := exec.Command(filepath.Join(testenv.Need(t, "TARN_POSTGRES_BIN"), "pg_dump"), url).Output()
		require.NoError(t, err)
		return string(out)
	}
	clicks := write("clicks.csv", "timestamp,impression_id,user_id\n2025-01-01T11:00:00Z,1,bob\n2025-01-01T11:00:00Z,2,ANN\n2025-01-01T12:00:00Z,2,cy\n2025-01-02T12:00:00Z,4,ANN\n")
	shown := write("shown.csv", "timestamp,id,user_id,owner\n2025-01-01,1,ANN,dee\n2025-01-01,2,bob,ANN\n2025-01-01,3,bob,dee\n2025-01-02,4,cy,dee\n")
	do("apply", write("all.yaml", forgetDefinitions))
	do("load", "clicks", clicks)
	do("load", "impressions", shown)
	tarn[any](t, lake, "rollup", "create", "impressions", "--by", "owner,clicker", "--config", config)
	tarn[any](t, lake, "job", "run", "daily", "--from", "2025-01-01", "--to", "2025-01-02", "--config", config)
	do("sql", `SELECT count(*) AS "`+ann+`" FROM impressions`)
	require.NotEmpty(t, testenv.Traces(t, lake, ann))
	require.Contains(t, dump(), ann)

	seen := func(table, filter string, columns ...string) (values []string) {
		request := map[string]any{"metadata": do("table", "show", table).Metadata, "filter": filter}
		for _, row := range python[scan[event]](t, pyiceberg, "scan_table.py", request).Rows {
			values = append(values, fmt.Sprint(row[columns[0]], "/", row[columns[1]]))
		}
		return values
	}
	requireGone := func() {
		require.Empty(t, testenv.Traces(t, lake, ann))
		require.NotContains(t, dump(), ann)
		require.Equal(t, "[[[forgotten] cy 1] [dee <nil> 2]]", fmt.Sprint(do("sql", "SELECT owner, clicker, count(*) FROM impressions GROUP BY ALL ORDER BY ALL").Rows))
		require.ElementsMatch(t, []string{"2/cy", "3/<nil>", "4/<nil>"}, seen("impressions", "true", "id", "clicker"))
	}
	do("forget", ann)
	requireGone()
	require.Equal(t, []string{"2/cy"}, seen("impressions", "owner = '[forgotten]'", "id", "clicker"))
	require.Equal(t, []string{`["[forgotten]"]/1`}, seen("daily", "owner = '[forgotten]'", "clickers", "n"))
	do("load", "impressions", shown, "--replace", "--input-timezone", "UTC")
	do("load", "clicks", clicks, "--replace", "--input-timezone", "UTC")
	requireGone()
}
