package query

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/columnar"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/storage"
	"tarn/internal/testenv"
)

// fillGroups makes the table t, of two files with a row group for each of eight apps. The second has deleted rows.
func (f *fixture) fillGroups() *lake.Table {
	const groupRows = 13_000
	def := definition(
		schema.Column{Name: "timestamp", Type: schema.Timestamp}, schema.Column{Name: "app", Type: schema.Text},
		schema.Column{Name: "id", Type: schema.Text}, schema.Column{Name: "n", Type: schema.Long},
		schema.Column{Name: "x", Type: schema.Double}, schema.Column{Name: "noise", Type: schema.Long})
	def.Roles.App, def.Roles.ID = "app", "id"
	dice, change := rand.New(rand.NewPCG(1, 1)), &lake.Change{Def: def}
	for day := range 2 {
		w, err := f.lake.NewFile("t", def, int32(day), lake.Origin{})
		require.NoError(f.t, err)
		for app := range 8 {
			batch := columnar.NewBatch(def.Columns)
			batch.Grow(groupRows)
			for row, v := 0, batch.Vectors; row < groupRows; row++ {
				v[0].SetNumber(row, (time.Duration(day)*24*time.Hour).Microseconds()+int64(row))
				v[1].SetText(row, fmt.Append(nil, "a", app))
				v[2].SetText(row, fmt.Append(nil, day, "-", app, "-", row))
				if app != 2 {
					v[3].SetNumber(row, int64(app)<<20+dice.Int64N(1<<20))
				}
				x := float64(app*100 + dice.IntN(100))
				if app == 3 && row == 7 {
					x = math.NaN()
				}
				v[4].SetNumber(row, int64(math.Float64bits(x)))
				v[5].SetNumber(row, dice.Int64())
			}
			require.NoError(f.t, w.Write(batch))
		}
		file, err := w.Close()
		require.NoError(f.t, err)
		change.Add = append(change.Add, file)
	}
	_, err := f.lake.Commit(f.t.Context(), "t", func(*lake.Table) (*lake.Change, error) { return change, nil })
	require.NoError(f.t, err)
	t, err := f.lake.Commit(f.t.Context(), "t", func(t *lake.Table) (*lake.Change, error) {
		change, err := t.DeleteAt(t.Files[1], []int64{0, 5 * groupRows, 7*groupRows + 1})
		return &change, err
	})
	require.NoError(f.t, err)
	return t
}

func TestQueriesOnS3(t *testing.T) {
	url, proxy := testenv.Bucket(t)
	local, dir := newFixture(t), t.TempDir()
	local.fillGroups()
	open := func(cacheBytes schema.Size) *fixture {
		l, err := lake.Create(t.Context(), dir, lake.With(lake.Services{Storage: url, Cache: lake.CacheSettings{Size: cacheBytes}}))
		require.NoError(t, err)
		e := engine.NewConfined(l.ScratchDir(), engine.Confinement{Dir: l.TablesDir(), MemoryBytes: 256e6})
		t.Cleanup(func() { _, _ = e.Close(), l.Close() })
		return &fixture{t, l, e}
	}
	remote := open(0)
	table := remote.fillGroups()
	same := func(f *fixture, request Request) {
		t.Helper()
		want, err := local.try(request)
		require.NoError(t, err)
		got, err := f.try(request)
		require.NoError(t, err, request.SQL)
		require.Equal(t, want.rows, got.rows, request.SQL)
	}

	// Each query meets the holes that those before it have left.
	requests := []Request{{SQL: "SELECT sum(n), count(*) FROM t", Scope: &Scope{App: "a5"}}}
	for _, text := range []string{
		"SELECT count(*) FROM t", "SELECT sum(n) FROM t WHERE app = 'a5'", "SELECT sum(n) FROM t", "SELECT max(noise), max(id) FROM t",
		"SELECT count(*), min(x) FROM t WHERE x > 700", "SELECT count(*) FROM t WHERE n IS NULL", "SELECT count(*) FROM t WHERE app = 'a45'",
		"SELECT * FROM t WHERE id = '0-6-77'", "SELECT min(timestamp) FROM t WHERE app IN ('a1', 'a7') AND n > 0",
		"SELECT count(*) FROM t a JOIN t b USING (timestamp) WHERE a.app = 'a1' AND b.app = 'a6'",
		"FROM t LIMIT 3", "SELECT id FROM t LIMIT 2 OFFSET 30000", "SELECT DISTINCT app FROM t ORDER BY 1 LIMIT 5",
		"SELECT id FROM t ORDER BY n DESC, id LIMIT 1", "SELECT count(*) FROM t LIMIT 1", "SELECT max(hash(t)) FROM t",
	} {
		requests = append(requests, Request{SQL: text})
	}
	require.NoError(t, remote.lake.ClearCache())
	proxy.FailEvery(3)
	for _, request := range requests {
		same(remote, request)
	}
	proxy.FailEvery(0)
	require.NoError(t, remote.lake.ClearCache())
	tiny := open(1)
	for _, request := range requests {
		same(tiny, request)
	}

	first, n := table.Files[0], table.Def.Columns[3]
	const firstDay, footer = " timestamp < '1970-01-02'", 30_000
	for text, most := range map[string]int64{
		"SELECT sum(n) FROM t WHERE" + firstDay + " ORDER BY ALL": first.Stats(n.ID).Bytes*3/2 + footer,
		"SELECT sum(n) FROM t WHERE app = 'a5' AND" + firstDay:    first.Stats(n.ID).Bytes/4 + footer,
		"FROM t LIMIT 3": first.Bytes/6 + footer,
	} {
		require.NoError(t, remote.lake.ClearCache())
		proxy.Take()
		same(remote, Request{SQL: text})
		require.Less(t, proxy.Take().Bytes, most, text)
		same(remote, Request{SQL: text})
		require.Empty(t, proxy.Take().Requests, text)
	}

	t.Setenv("AWS_MAX_ATTEMPTS", "1")
	impatient := open(0)
	require.NoError(t, impatient.lake.Bucket().Remove(first.Name))
	_, err := impatient.try(Request{SQL: "SELECT sum(x) FROM t"})
	require.ErrorContains(t, err, first.Name+" is damaged or missing")
	proxy.FailEvery(1)
	_, err = impatient.try(Request{SQL: "SELECT sum(x) FROM t"})
	require.ErrorIs(t, err, storage.ErrUnavailable)
}
