package interop

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/engine"
	lakes "tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/testenv"
)

var oddValues = []any{"a/b", "100%", " spaced ", "é=ü", "NULL", "", nil, "../up", "__HIVE_DEFAULT_PARTITION__"}

func writeOddRows(t *testing.T, first int) string {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "odd.jsonl"))
	require.NoError(t, err)
	defer file.Close()
	for i := first; i < first+90; i++ {
		at := time.Date(2025, 1, 31, 22, i%4*45, 0, 0, time.UTC)
		require.NoError(t, json.NewEncoder(file).Encode(event{"id": fmt.Sprint("é", i), "timestamp": at, "kind": oddValues[i%9], "n": i - 50, "flag": i%2 == 0}))
	}
	return file.Name()
}

// relay changes a layout as `tarn apply` does beside a server, so that the old files stay.
func relay(t *testing.T, dir, partition string) {
	t.Helper()
	l, err := lakes.Open(t.Context(), dir)
	require.NoError(t, err)
	defer l.Close()
	_, err = l.Commit(t.Context(), "events", func(table *lakes.Table) (_ *lakes.Change, err error) {
		def := table.Def.Clone()
		def.Declared.Partition, err = schema.ParsePartition(partition)
		def.SettleLayout()
		return &lakes.Change{Def: def}, err
	})
	require.NoError(t, err)
}

func deleteRows(t *testing.T, dir, where string) {
	t.Helper()
	l, err := lakes.Open(t.Context(), dir)
	require.NoError(t, err)
	defer l.Close()
	eng := engine.New(l.ScratchDir())
	defer eng.Close()
	_, err = l.Commit(t.Context(), "events", func(table *lakes.Table) (*lakes.Change, error) {
		change := &lakes.Change{}
		for _, f := range table.Files {
			_, err := table.Delete(t.Context(), eng, change, f, where)
			require.NoError(t, err)
		}
		return change, nil
	})
	require.NoError(t, err)
}

func TestPyicebergPrunesEveryLayout(t *testing.T) {
	testenv.Need(t, pyiceberg)
	lake := t.TempDir()
	tarn[any](t, lake, "load", "events", writeOddRows(t, 0))
	for i, partition := range []string{"month, kind", "hour, flag", "day, bucket(4, id), bucket(3, n)"} {
		relay(t, lake, partition)
		tarn[any](t, lake, "load", "events", writeOddRows(t, 90*(i+1)))
	}
	deleteRows(t, lake, "n % 7 = 0")

	// Files of four specs, with deletes in each.
	all := sameRows(t, lake, "true")
	require.Len(t, all.Rows, 308)
	require.Equal(t, []string{"day", "bucket[4]", "bucket[3]"}, all.Partitions)
	for _, filter := range []string{
		"kind IS NULL OR kind IN ('', 'NULL', 'a/b', 'é=ü', '100%')",
		"flag = true AND timestamp >= '2025-01-31T23:00:00+00:00' AND timestamp < '2025-02-01T00:00:00+00:00'",
	} {
		require.Less(t, sameRows(t, lake, filter).Files, all.Files, filter)
	}

	tarn[any](t, lake, "table", "compact", "events")
	require.EqualValues(t, 24, tarn[map[string]any](t, lake, "table", "show", "events")["files"])
	require.LessOrEqual(t, sameRows(t, lake, "id = 'é200' AND n = 150 OR id = 'é47' AND n = -3").Files, 4)
}
