package query

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/lake"
	"tarn/internal/lake/laketest"
	"tarn/internal/schema"
)

func (f *fixture) keepHot() *lake.Hot {
	hot := f.lake.KeepHot(f.engine, 1<<30)
	f.t.Cleanup(func() { hot.Close(f.t.Context()) })
	return hot
}

// relation counts as a scan of the whole table.
func (f *fixture) relation(name string) string {
	table, err := f.lake.Table(f.t.Context(), name)
	require.NoError(f.t, err)
	return table.Relation(table.Files, lake.RelationOptions{})
}

// heat scans a table until it is read from memory alone.
func (f *fixture) heat(hot *lake.Hot, name string) {
	for deadline := time.Now().Add(20 * time.Second); strings.Contains(f.relation(name), "read_parquet"); time.Sleep(time.Millisecond) {
		require.True(f.t, time.Now().Before(deadline), "%s was never copied", name)
		hot.Answered(f.t.Context())
	}
}

func TestHotColumnsFollowTheTable(t *testing.T) {
	f := tenDays(t)
	f.heat(f.keepHot(), "events")
	answer := func(text string) string { return strings.Join(f.run(text).rows, ", ") }
	const total = "SELECT count(*), sum(n), max(page) FROM events"
	require.Equal(t, "20 110 j", answer(total))
	require.Equal(t, "4 22 i", answer(total+" WHERE n IN (2, 9)"))

	table, err := f.lake.Table(t.Context(), "events")
	require.NoError(t, err)
	f.create("events", table.Def, [][]any{{time.Date(2025, 1, 11, 0, 0, 0, 0, time.UTC), 100, "new.json", "7"}})
	require.Equal(t, "21 210 j", answer(total))
	require.Contains(t, f.relation("events"), "tarn:hot")
	require.Equal(t, "1", answer("SELECT count(*) FROM events WHERE n = 100"))

	laketest.Delete(t, f.lake, f.engine, "events", "n = 10 AND hour(timestamp) = 1")
	require.Equal(t, "20 200 j", answer(total))

	def := *table.Def
	def.Columns = append(def.Columns[:3:3], schema.Column{ID: 5, Name: "page", Type: schema.Text})
	def.Columns[1].Name = "amount"
	f.create("events", &def)
	require.Equal(t, "200 0", answer("SELECT sum(amount), count(page) FROM events"), "a renamed column keeps its values, and a new one of an old name has none")
}

func TestRowsOfPrunedFilesRaiseNoErrorFromMemory(t *testing.T) {
	f, at := newFixture(t), func(day int) time.Time { return time.Date(2025, 1, day, 0, 0, 0, 0, time.UTC) }
	f.create("events", definition(schema.Column{Name: "timestamp", Type: schema.Timestamp}, schema.Column{Name: "page", Type: schema.Text}),
		[][]any{{at(1), "7"}}, [][]any{{at(2), "none"}}, [][]any{{at(3), "8"}})
	f.heat(f.keepHot(), "events")
	require.Equal(t, []string{"8"}, f.run("SELECT page FROM events WHERE page::INT > 0 AND timestamp >= '2025-01-03'").rows)
	require.Equal(t, []string{"15"}, f.run("SELECT sum(page::INT) FROM events WHERE page::INT > 0 AND timestamp::DATE IN ('2025-01-01', '2025-01-03')").rows)
}

func TestHotColumnsAreHiddenFromStrangers(t *testing.T) {
	f := twoApps(t)
	f.heat(f.keepHot(), "views")
	require.Len(t, laketest.Texts(t, f.engine, `SELECT field_3 FROM "tarn:hot".copy_1`), 2)
	for _, text := range []string{`FROM "tarn:hot".copy_1`, `FROM "tarn:hot".main.copy_1`, `DESCRIBE "tarn:hot".copy_1`, `SHOW TABLES FROM "tarn:hot"`} {
		_, err := f.try(Request{SQL: text, Scope: &Scope{App: "ours"}})
		require.ErrorIs(t, err, ErrForbidden, text)
	}
	r, err := f.try(Request{SQL: "SELECT count(*) FROM views WHERE page::INT > 0", Scope: &Scope{App: "ours"}})
	require.NoError(t, err)
	require.Equal(t, []string{"1"}, r.rows)
}

func TestWhatCannotBeCopiedIsScanned(t *testing.T) {
	for name, budget := range map[string]int64{"too large": 1 << 20, "damaged": 1 << 30} {
		t.Run(name, func(t *testing.T) {
			f := tenDays(t)
			table, err := f.lake.Table(t.Context(), "events")
			require.NoError(t, err)
			if name == "damaged" {
				require.NoError(t, os.Truncate(f.lake.Path(table.Files[3].Name), 100))
			}
			hot := f.lake.KeepHot(f.engine, budget)
			for range 20 {
				f.relation("events")
				hot.Answered(t.Context())
			}
			hot.Close(t.Context())
			require.NotContains(t, f.relation("events"), "tarn:hot")
			r, err := f.try(Request{SQL: "SELECT sum(n) FROM events"})
			if name == "damaged" {
				require.ErrorContains(t, err, table.Files[3].Name)
			} else {
				require.Equal(t, []string{"110"}, r.rows)
			}
		})
	}
}

func TestAScanThatIsTooLargeLeavesRoomForOthers(t *testing.T) {
	f := tenDays(t)
	f.create("days", definition(schema.Column{Name: "timestamp", Type: schema.Timestamp}), [][]any{{time.Unix(0, 0)}})
	hot := f.lake.KeepHot(f.engine, 1<<20)
	defer hot.Close(t.Context())
	require.Eventually(t, func() bool {
		defer hot.Answered(t.Context())
		return !strings.Contains(f.relation("events"), "tarn:hot") && strings.Contains(f.relation("days"), "tarn:hot")
	}, 20*time.Second, time.Millisecond)
}
