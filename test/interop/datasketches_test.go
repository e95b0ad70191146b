package interop

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tarn/internal/sample"
	"tarn/internal/testenv"
)

type sketchRow struct {
	Date   string
	Event  string `json:"event_name"`
	Key    string `json:"attr_key"`
	Value  string `json:"attr_value"`
	Sketch string
}

type union struct {
	Estimate, Lower, Upper float64
	Theta                  uint64
	Hashes                 []uint64
}

func TestDataSketchesReadsTheSketches(t *testing.T) {
	testenv.Need(t, pyiceberg)
	testenv.Need(t, datasketches)
	lake, file := t.TempDir(), filepath.Join(t.TempDir(), "events.jsonl")
	writeEvents(t, file, sample.Options{Rows: 200_000, Users: 200_000, Apps: 2, Days: 33})
	tarn[any](t, lake, "load", "events", file, "--index", "context_os")

	for _, table := range []string{"events_sketches", "events_sketches_monthly"} {
		rows := scanTable[sketchRow](t, lake, table, "true").Rows
		for _, c := range []struct {
			event, key, value string
			exact             bool // fewer users than a sketch holds
		}{
			{"screen_view", "", "", false},
			{"screen_view", "context_os", "ios", false},
			{"purchase", "", "", true},
		} {
			t.Run(fmt.Sprint(table, c), func(t *testing.T) {
				var sketches []string
				for _, r := range rows {
					if strings.HasPrefix(r.Date, "2025-01") && r.Event == c.event && r.Key == c.key && r.Value == c.value {
						sketches = append(sketches, r.Sketch)
					}
				}
				if len(sketches) == 0 {
					t.Fatalf("none of %d rows matches", len(rows))
				}
				criterion := "from: 2025-01-01, to: 2025-01-31, event: " + c.event
				filter := fmt.Sprintf("timestamp < '2025-02-01' AND event = '%s'", c.event)
				if c.key != "" {
					criterion += fmt.Sprintf(", attrs: {%s: %s}", c.key, c.value)
					filter += fmt.Sprintf(" AND %s = '%s'", c.key, c.value)
				}
				var ids []string
				for _, row := range tarn[struct{ Rows [][]string }](t, lake, "sql", "SELECT DISTINCT user_id FROM events WHERE "+filter).Rows {
					ids = append(ids, row[0])
				}

				theirs := python[struct{ Stored, Own union }](t, datasketches, "union_sketches.py", map[string]any{"sketches": sketches, "ids": ids})
				stored, own := theirs.Stored, theirs.Own
				if stored.Theta != own.Theta || !slices.Equal(stored.Hashes, own.Hashes) {
					t.Errorf("the stored sketches have %d hashes below %d, but DataSketches makes %d below %d of the same ids",
						len(stored.Hashes), stored.Theta, len(own.Hashes), own.Theta)
				}

				ours := tarn[struct {
					Estimate, Lower, Upper float64
					Exact                  bool
					Method                 string
				}](t, lake, "audience", "size", "events", "{"+criterion+"}")
				// Tarn rounds to whole users.
				off := max(math.Abs(ours.Estimate-stored.Estimate), math.Abs(ours.Lower-stored.Lower), math.Abs(ours.Upper-stored.Upper))
				if off > 1 || ours.Method != "sketch" || ours.Exact != c.exact {
					t.Errorf("Tarn says %+v, DataSketches %.1f (%.1f to %.1f)", ours, stored.Estimate, stored.Lower, stored.Upper)
				}
			})
		}
	}
}
