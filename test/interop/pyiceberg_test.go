package interop

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"tarn/internal/sample"
	"tarn/internal/testenv"
)

type event = map[string]any

// sameRows fails unless pyiceberg and Tarn find the same values in the same rows.
func sameRows(t *testing.T, lake, filter string) scan[event] {
	t.Helper()
	theirs := scanTable[event](t, lake, "events", filter)
	slices.SortFunc(theirs.Rows, func(a, b event) int { return cmp.Compare(fmt.Sprint(a["id"]), fmt.Sprint(b["id"])) })
	ours := tarn[struct {
		Columns []string
		Rows    [][]any
	}](t, lake, "sql", "SELECT * REPLACE (epoch_us(timestamp) AS timestamp) FROM (FROM events WHERE "+filter+") ORDER BY id")
	if len(ours.Rows) == 0 || len(ours.Rows) != len(theirs.Rows) {
		t.Fatalf("where %s: Tarn has %d rows, pyiceberg %d", filter, len(ours.Rows), len(theirs.Rows))
	}
	for i, row := range ours.Rows {
		for j, column := range ours.Columns {
			if got, ok := theirs.Rows[i][column]; !ok || got != row[j] {
				t.Fatalf("where %s, row %d, %s: Tarn has %v, pyiceberg %v", filter, i, column, row[j], got)
			}
		}
	}
	return theirs
}

func TestPyicebergReadsTheTable(t *testing.T) {
	testenv.Need(t, pyiceberg)
	lake, file := t.TempDir(), filepath.Join(t.TempDir(), "events.jsonl")
	writeEvents(t, file, sample.Options{Rows: 5000, Days: 10})
	tarn[any](t, lake, "load", "events", file)

	all := sameRows(t, lake, "true")
	if len(all.Rows) != 5000 || all.Version != 2 || !slices.Equal(all.Partitions, []string{"day"}) {
		t.Errorf("got %d rows in format %d, partitioned by %v; want 5000, 2, day", len(all.Rows), all.Version, all.Partitions)
	}
	for column, want := range map[string]string{
		"id": "string", "timestamp": "timestamptz", "user_id": "string", "context_country": "string",
		"properties_from_push": "boolean", "properties_duration_ms": "long", "properties_revenue": "double",
	} {
		if got := all.Types[column]; got != want {
			t.Errorf("%s is %q, want %s", column, got, want)
		}
	}

	// Wrong partitions or statistics lose rows here. Missing ones prune nothing.
	for _, c := range []struct {
		name, filter string
		prunes       bool
	}{
		{"partitions", "timestamp >= '2025-01-03T12:00:00+00:00' AND timestamp < '2025-01-05T00:00:00+00:00'", true},
		{"text bounds", "context_app_version = '4.8.0'", true},
		{"integer bounds", "properties_duration_ms > 28000", true},
		{"double bounds", "properties_revenue > 195.0", true},
		{"boolean bounds", "properties_from_push = true", false},
		{"null counts", "properties_revenue IS NULL", false},
		{"value counts", "properties_revenue IS NOT NULL", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := sameRows(t, lake, c.filter); c.prunes && got.Files >= all.Files {
				t.Errorf("pyiceberg read %d of %d files", got.Files, all.Files)
			}
		})
	}
}

func TestPyicebergFollowsReplaceAndUndo(t *testing.T) {
	testenv.Need(t, pyiceberg)
	lake, dir := t.TempDir(), t.TempDir()
	kept, corrected := filepath.Join(dir, "kept.jsonl"), filepath.Join(dir, "corrected.jsonl")
	writeEvents(t, kept, sample.Options{Rows: 1000, Days: 3, Seed: 1})
	writeEvents(t, corrected, sample.Options{Rows: 500, Days: 3, Seed: 2})
	// One load puts the rows of both in the same data files.
	tarn[any](t, lake, "load", "events", kept, corrected)

	writeEvents(t, corrected, sample.Options{Rows: 300, Days: 3, Seed: 3})
	tarn[any](t, lake, "load", "events", corrected, "--replace")
	if got := sameRows(t, lake, "true"); len(got.Rows) != 1300 || got.Deletes == 0 {
		t.Errorf("after replace: %d rows and %d delete files, want 1300 and some", len(got.Rows), got.Deletes)
	}

	tarn[any](t, lake, "table", "undo", "events")
	if got := sameRows(t, lake, "true"); len(got.Rows) != 1500 {
		t.Errorf("after undo: %d rows, want 1500", len(got.Rows))
	}
}
