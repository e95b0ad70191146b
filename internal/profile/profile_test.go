package profile

import (
	"database/sql"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tarn/internal/engine"
	"tarn/internal/ingest"
	"tarn/internal/lake"
	"tarn/internal/lake/laketest"
	"tarn/internal/sample"
	"tarn/internal/schema"
	"tarn/internal/source"
)

// world is a lake with the table t.
type world struct {
	*testing.T
	lake   *lake.Lake
	engine *engine.Engine
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newWorld(t *testing.T) *world {
	l, eng := laketest.New(t)
	return &world{t, l, eng}
}

func (w *world) load(write func(io.Writer) error) {
	f := must(os.Create(filepath.Join(w.TempDir(), "rows")))
	require.NoError(w, write(f))
	require.NoError(w, f.Close())
	files := must(source.Find(w.Context(), []string{f.Name()})).Files
	must(ingest.Load(w.Context(), w.lake, w.engine, ingest.Request{Table: "t", Files: files, Roles: schema.Roles{User: schema.NoColumn}}))
}

func (w *world) table() *lake.Table { return must(w.lake.Table(w.Context(), "t")) }

func (w *world) delete(where string) { laketest.Delete(w, w.lake, w.engine, "t", where) }

// agreesWithSQL compares every column's figures with DuckDB's exact ones.
func (w *world) agreesWithSQL() *Profile {
	t := w.table()
	p := must(Of(w.Context(), w.lake, t))
	require.NotEmpty(w, p.Columns)
	for _, c := range p.Columns {
		var distinct, values, most int64
		column := must(t.Def.Column(c.Name))
		query := fmt.Sprintf("SELECT count(*), coalesce(sum(n), 0)::BIGINT, coalesce(max(n), 0) FROM (SELECT count(*) n FROM (%s) WHERE %s IS NOT NULL GROUP BY %[2]s)",
			t.Relation(t.Files, lake.RelationOptions{Columns: []schema.Column{column}}), engine.Ident(c.Name))
		require.NoError(w, w.engine.Query(w.Context(), engine.Statement{SQL: query}, func(rows *sql.Rows) error {
			rows.Next()
			return rows.Scan(&distinct, &values, &most)
		}))
		assert.Equal(w, t.Rows()-values, c.Nulls, c.Name)
		assert.Equal(w, c.Distinct, c.Growth[len(c.Growth)-1], c.Name)
		if distinct <= keptValues {
			assert.Equal(w, []int64{distinct, distinct, distinct}, []int64{c.DistinctLower, c.Distinct, c.DistinctUpper}, c.Name)
			assert.Equal(w, float64(most)/float64(t.Rows()), c.TopShare, c.Name)
		} else {
			assert.InEpsilon(w, distinct, c.Distinct, 0.03, c.Name)
			assert.InDelta(w, float64(most)/float64(t.Rows()), c.TopShare, 0.001, c.Name)
		}
	}
	return p
}

func TestAuctionsAgreeWithSQLAlsoAfterDeletes(t *testing.T) {
	w := newWorld(t)
	w.load(func(out io.Writer) error { return sample.Auctions(out, sample.Options{Rows: 20_000, Days: 2}) })
	w.delete("latency_ms % 3 = 0")
	w.delete("os = 'ios' AND age IS NULL")
	w.agreesWithSQL()
}

func TestManyValuesPagesAndRowGroups(t *testing.T) {
	w := newWorld(t)
	w.load(func(out io.Writer) error {
		for i := range 140_000 {
			// late is frequent only once the tally is full, and rare is null in most rows.
			late, rare := fmt.Sprint("v", i), "null"
			if i > 100_000 && i%4 == 0 {
				late = "frequent"
			}
			if i%7 == 0 {
				rare = fmt.Sprintf(`"%0100d"`, i)
			}
			fmt.Fprintf(out, `{"time":%d,"n":%d,"late":%q,"rare":%s,"x":%s,"on":"2024-01-%02d"}`+"\n",
				1704067200_000+i, i, late, rare, []string{"0.0", "-0.0", "NaN", fmt.Sprint(i, ".5")}[i%4], 1+i%28)
		}
		return nil
	})
	w.load(func(out io.Writer) error {
		_, err := io.WriteString(out, `{"time":"2024-02-01T00:00:00Z","added":[1],"nothing":null}`)
		return err
	})
	w.delete("n % 1000 IN (0, 7, 999)")
	p := w.agreesWithSQL()
	late, _ := p.Column("late")
	assert.Equal(t, "frequent", late.Top[0].Value)
	assert.Less(t, late.DistinctLower, late.DistinctUpper)
	n, _ := p.Column("n")
	assert.Empty(t, n.Top)
	x, _ := p.Column("x")
	assert.Equal(t, []string{"0.0", "NaN"}, []string{x.Top[0].Value, x.Top[1].Value})
	added, _ := p.Column("added")
	assert.Equal(t, []int64{0, 1}, added.Growth)
}
