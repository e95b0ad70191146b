package jobs_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/amend"
	"tarn/internal/engine"
	"tarn/internal/ingest"
	"tarn/internal/lake"
	"tarn/internal/source"
)

func TestAmendedRowsOfALoadAreFoldedIn(t *testing.T) {
	f := newFixture(t)
	path := filepath.Join(t.TempDir(), "events.csv")
	rows := "timestamp,n\n" + strings.Repeat("2024-05-01,1\n2024-05-02,1\n2024-05-03,1\n", 500) + strings.Repeat("2024-05-01,1\n", 40_000)
	require.NoError(t, os.WriteFile(path, []byte(rows), 0o600))
	listing, err := source.Find(t.Context(), []string{path})
	require.NoError(t, err)
	_, err = ingest.Load(t.Context(), f.lake, f.engine, ingest.Request{Table: "events", Files: listing.Files})
	require.NoError(t, err)
	// That is 2% of a large file and of a small one, and one row of the third.
	_, err = amend.Commit(t.Context(), f.lake, f.engine, "events", func(t *lake.Table, _ *engine.Session) (*amend.Edit, error) {
		return &amend.Edit{Files: t.Files, Set: []string{"n"}, Rows: amend.Select(t, t.Files, "n: 2", `WHERE "tarn:position" < [810, 10, 1][day(timestamp)]`)}, nil
	})
	require.NoError(t, err)
	for _, c := range []struct {
		later   time.Duration
		deleted int64
	}{{0, 11}, {2 * lake.QuietAfter, 1}, {25 * time.Hour, 0}} {
		f.step(c.later)
		require.Equal(t, c.deleted, f.events().DeletedRows(), "after %s", c.later)
		require.EqualValues(t, 41_500, f.events().Rows())
	}
}
