package amend_test

import (
	"database/sql"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"tarn/internal/amend"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/lake/laketest"
	"tarn/internal/schema"
)

var counters = &schema.Table{
	Columns: []schema.Column{
		{ID: 3, Name: "at", Type: schema.Timestamp}, {ID: 4, Name: "app", Type: schema.Text},
		{ID: 5, Name: "id", Type: schema.Text}, {ID: 6, Name: "n", Type: schema.Long}, {ID: 7, Name: "tags", Type: schema.JSON},
	},
	Roles: schema.Roles{Time: "at", App: "app", ID: "id"}, Partition: schema.Daily, Sort: []string{"app", "at"},
}

type bench struct {
	*testing.T
	lake   *lake.Lake
	engine *engine.Engine
}

func open(t *testing.T, dir string) *bench {
	l, eng := laketest.In(t, dir)
	return &bench{t, l, eng}
}

// add commits the rows with the ids from first up to end, ten to a day.
func (b *bench) add(first, end int) error {
	return b.engine.WithSession(b.Context(), "", func(s *engine.Session) error {
		rows := fmt.Sprintf("SELECT to_timestamp(i * 8640), 'app' || i %% 3, i, 0, [i] FROM range(%d, %d) t(i)", first, end)
		files, err := b.lake.WriteSelect(b.Context(), s, "t", counters, rows, lake.Origin{})
		if err == nil {
			_, err = b.lake.Commit(b.Context(), "t", func(*lake.Table) (*lake.Change, error) { return &lake.Change{Def: counters, Add: files}, nil })
		}
		return err
	})
}

func (b *bench) table() *lake.Table {
	t, err := b.lake.Table(b.Context(), "t")
	require.NoError(b, err)
	return t
}

func (b *bench) ask(value string) (answer string) {
	t := b.table()
	query := fmt.Sprintf("SELECT (%s)::VARCHAR FROM (%s)", value, t.Relation(t.Files, lake.RelationOptions{}))
	require.NoError(b, b.engine.Query(b.Context(), engine.Statement{SQL: query}, func(rows *sql.Rows) error {
		rows.Next()
		return rows.Scan(&answer)
	}))
	return answer
}

// edit calls meanwhile after each plan.
func (b *bench) edit(values, where string, meanwhile func(), set ...string) (amend.Result, error) {
	return amend.Commit(b.Context(), b.lake, b.engine, "t", func(t *lake.Table, _ *engine.Session) (*amend.Edit, error) {
		defer meanwhile()
		return &amend.Edit{Files: t.Files, Rows: amend.Select(t, t.Files, values, where), Set: set}, nil
	})
}

func nothing() {}

func TestReplacesAndDeletes(t *testing.T) {
	b := open(t, t.TempDir())
	require.NoError(t, b.add(0, 30))
	result, err := b.edit("n: 7, \"at\": stored.at + INTERVAL 9 DAY", "WHERE id IN ('3', '14')", nothing, "n", "at")
	require.NoError(t, err)
	require.EqualValues(t, 2, result.Rows)
	require.Equal(t, "3 app0 [3] 10, 14 app2 [14] 11", b.ask(`string_agg(concat_ws(' ', id, app, tags, day("at")), ', ' ORDER BY "at") FILTER (n = 7)`))
	require.Len(t, b.table().Partitions(9, 10), 2)

	result, err = b.edit("", "WHERE id::INT BETWEEN 14 AND 29", nothing)
	require.NoError(t, err)
	require.EqualValues(t, 16, result.Rows)
	require.Equal(t, "14", b.ask("count(*)"))
	require.Empty(t, b.table().Partitions(2, 2), "a file without live rows goes")

	result, err = b.edit("", "WHERE false", nothing)
	require.NoError(t, err)
	require.Equal(t, result.Planned.SnapshotID, b.table().SnapshotID)

	_, err = b.edit("n: i", "CROSS JOIN range(2) r(i)", nothing, "n")
	require.ErrorContains(t, err, "changed twice")
}

func TestPlansAgainOnlyIfItsRowsHaveChanged(t *testing.T) {
	b := open(t, t.TempDir())
	require.NoError(t, b.add(0, 5))
	plans := 0
	_, err := b.edit("n: n + 1", "WHERE id <> '0'", func() {
		plans++
		require.NoError(t, b.add(5, 10))
	}, "n")
	require.NoError(t, err)
	require.Equal(t, 1, plans)
	require.Equal(t, "[10, 4]", b.ask("[count(*), sum(n)]"))

	_, err = b.edit("n: n + 10", "WHERE id = '1'", func() {
		if plans++; plans == 2 {
			now := b.table()
			_, err := now.Compact(t.Context(), [][]*lake.File{now.Files})
			require.NoError(t, err)
		}
	}, "n")
	require.NoError(t, err)
	require.Equal(t, 3, plans)
	require.Equal(t, "[10, 14]", b.ask("[count(*), sum(n)]"))
}

func TestNoAmendmentIsLostBesideOthers(t *testing.T) {
	dir := t.TempDir()
	first := open(t, dir)
	require.NoError(t, first.add(0, 20))
	var all errgroup.Group
	for _, b := range []*bench{first, open(t, dir)} {
		all.Go(func() (err error) {
			for i := 0; i < 5 && err == nil; i++ {
				_, err = b.edit("n: n + 1", "WHERE id IN ('1', '2', '11')", nothing, "n")
			}
			return err
		})
	}
	b := open(t, dir)
	for i := range 5 {
		require.NoError(t, b.add(20+i, 21+i))
		now := b.table()
		_, err := now.Compact(t.Context(), [][]*lake.File{now.Partitions(0, 0)})
		require.NoError(t, err)
	}
	require.NoError(t, all.Wait())
	require.Equal(t, "[25, 25, 30]", b.ask("[count(*), count(DISTINCT id), sum(n)]"))
}

func TestFilesWithIDs(t *testing.T) {
	b := open(t, t.TempDir())
	days := func(query string) (partitions []int32) {
		require.NoError(t, b.engine.WithSession(t.Context(), "", func(s *engine.Session) error {
			files, err := b.table().FilesWithIDs(t.Context(), s, query)
			for _, f := range files {
				partitions = append(partitions, f.Partition)
			}
			return err
		}))
		return partitions
	}
	require.NoError(t, b.add(0, 40))
	require.Len(t, days("SELECT '5'"), 4, "there is no index yet")
	require.NoError(t, b.table().IndexIDs(t.Context(), b.engine))
	require.Equal(t, []int32{0, 3}, days("VALUES ('5'), ('31'), ('nobody'), (NULL)"))
	require.NoError(t, b.add(40, 50))
	require.Equal(t, []int32{1, 4}, days("SELECT '12'"), "the index lacks the last file")
}
