package lake

import (
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/columnar"
	"tarn/internal/engine"
	"tarn/internal/schema"
)

// mixedRows has every type, nulls, texts that start one another or hold a zero byte, and times on both sides of 1970.
const mixedRows = `SELECT to_timestamp((hash(i) % 4000000)::BIGINT - 2000000) AS at, i AS n,
	['', 'a', 'a' || chr(0), 'a' || chr(0) || 'b', 'ab', 'é/%', repeat('x', 70) || 'a', repeat('x', 70) || 'b', NULL][1 + i % 9] AS kind,
	md5(i::VARCHAR) AS id, CASE WHEN i % 7 > 0 THEN i % 5 - 2 END AS small, nullif(i % 3, 0) = 1 AS flag,
	['nan'::DOUBLE, -1.5, 0, 2, '-inf'::DOUBLE, NULL, i][1 + i % 7] AS x, DATE '1969-12-31' + (i % 3)::INT AS born, NULL::VARCHAR AS nothing
	FROM range(6000) r(i)`

func mixedDef(t *testing.T, partition, sort string) *schema.Table {
	t.Helper()
	def := &schema.Table{Roles: schema.Roles{Time: "at"}}
	types := []schema.Type{schema.Timestamp, schema.Long, schema.Text, schema.Text, schema.Long, schema.Bool, schema.Double, schema.Date, schema.Text}
	for i, name := range strings.Fields("at n kind id small flag x born nothing") {
		def.Columns = append(def.Columns, schema.Column{ID: i + 1, Name: name, Type: types[i]})
	}
	fields, err := schema.ParsePartition(partition)
	require.NoError(t, err)
	def.Lay(fields, schema.SplitList(sort))
	return def
}

func countRows(t *testing.T, eng *engine.Engine, query string) (n int64) {
	t.Helper()
	require.NoError(t, eng.Query(t.Context(), engine.Statement{SQL: "SELECT count(*) FROM (" + query + ")"}, func(rows *sql.Rows) error {
		rows.Next()
		return rows.Scan(&n)
	}))
	return n
}

// requireLaidOut checks the rows, their order, and that an equality keeps the file of every row.
func requireLaidOut(t *testing.T, eng *engine.Engine, table *Table, expected string) {
	t.Helper()
	stored := table.Relation(table.Files, RelationOptions{})
	require.Zero(t, countRows(t, eng, fmt.Sprintf("((%s) EXCEPT ALL (%s)) UNION ALL ((%[2]s) EXCEPT ALL (%[1]s))", stored, expected)))
	require.Empty(t, table.Misplaced())
	var order []string
	for _, name := range table.Def.Sort {
		order = append(order, engine.Ident(name)+" NULLS FIRST")
	}
	require.Zero(t, countRows(t, eng, fmt.Sprintf(`FROM (%s) QUALIFY "tarn:position" + 1 <> row_number() OVER (PARTITION BY "tarn:file" ORDER BY %s)`,
		table.Relation(table.Files, RelationOptions{Positions: true}), strings.Join(append(order, `"tarn:position"`), ", "))))
	tuples := map[string]bool{}
	for _, f := range table.Files {
		require.False(t, tuples[f.Tuple()], "two files have the tuple %s", f.Tuple())
		tuples[f.Tuple()] = true
		require.NoError(t, table.ReadFiles([]*File{f}, table.Def.Columns, func(b *columnar.Batch) error {
			for i, c := range table.Def.Columns {
				for place := range len(b.Vectors[i].Numbers) + len(b.Vectors[i].Codes) {
					number, text := valueAt(&b.Vectors[i], place)
					if !f.tuple.mayHold(c, Value{Int: number, Text: string(text)}) || i == 0 && table.Def.Partition.Of(number) != f.Partition {
						t.Fatalf("%s holds a %s of another tuple", f.Name, c.Name)
					}
				}
			}
			return nil
		}))
	}
}

func TestWriterSplitsAndSortsInAnyMemory(t *testing.T) {
	l := createLake(t, t.TempDir())
	eng := engine.New(l.ScratchDir())
	defer eng.Close()
	for i, c := range []struct {
		partition, sort string
		limit, files    int
	}{
		{"month, kind", "x, id", sortBytes, 18},
		{"month, bucket(3, id), bucket(2, n)", "kind, small, flag, born", 20_000, 12},
		{"month, small, flag", "nothing, at", 200_000, 36},
		{"month, born, nothing", "none", 100_000, 6},
	} {
		def, name := mixedDef(t, c.partition, c.sort), fmt.Sprint("t", i)
		w := l.NewWriter(t.Context(), name, def, Origin{})
		w.sorter.limit = c.limit
		require.NoError(t, eng.WithSession(t.Context(), "", func(s *engine.Session) error {
			return SelectBatches(t.Context(), s, mixedRows, columnar.NewBatch(def.Columns), func(all *columnar.Batch) error {
				var g columnar.Gatherer
				g.Use(all)
				for first := int32(0); first < int32(all.Rows); first += 100 {
					some, rows := columnar.NewBatch(def.Columns), make([]int32, 100)
					for i := range rows {
						rows[i] = first + int32(i)
					}
					g.Gather(some, rows)
					require.NoError(t, w.Write(some))
				}
				return nil
			})
		}))
		require.Equal(t, c.limit == 20_000, len(w.sorter.runs) > runsAtOnce, "only the smallest memory needs two merges")
		files, err := w.Close()
		require.NoError(t, err)
		table, err := l.Commit(t.Context(), name, func(*Table) (*Change, error) { return &Change{Def: def, Add: files}, nil })
		require.NoError(t, err)
		require.Len(t, table.Files, c.files, c.partition)
		requireLaidOut(t, eng, table, mixedRows)
	}
}

func TestChangesOfLayoutKeepRowsAndMarks(t *testing.T) {
	dir := t.TempDir()
	l := createLake(t, dir)
	eng := engine.New(l.ScratchDir())
	defer eng.Close()
	expected := "FROM (" + mixedRows + `) WHERE abs(epoch("at")) < 100000`
	change := Change{Def: mixedDef(t, "day", "at")}
	require.NoError(t, eng.WithSession(t.Context(), "", func(s *engine.Session) (err error) {
		change.Add, err = l.WriteSelect(t.Context(), s, "t", change.Def, expected, Origin{})
		return err
	}))
	table, random := commitChange(t, l, change), rand.New(rand.NewPCG(1, 2))
	for i, partition := range []string{"day, kind", "month, bucket(4, id)", "hour", "month", "month", "day, flag, bucket(2, born)", "day"} {
		before := table.Def.Partition
		def := mixedDef(t, partition, []string{"id", "x, at"}[i%2])
		table = commitChange(t, l, Change{Def: def})
		require.Len(t, table.Misplaced(), len(table.Files))
		require.Equal(t, before == schema.Monthly || def.Partition == schema.Monthly, table.Def.Partition == schema.Monthly)

		var deletes Change
		gone := fmt.Sprintf("n %% 50 = %d", random.IntN(50))
		for _, f := range table.Files {
			_, err := table.Delete(t.Context(), eng, &deletes, f, gone)
			require.NoError(t, err)
		}
		table, expected = commitChange(t, l, deletes), expected+" AND NOT "+gone
		mark, rows := OriginOf(table.Files...).Mark, table.Rows()
		for {
			how := Compaction{Now: time.Now(), Rows: 1 << 20, Bytes: 1 << 30, Through: table.Sequence(), Watermarks: func(int32) []int64 { return nil }}
			merges := table.PlanCompaction(how)
			if len(merges) == 0 {
				break
			}
			_, err := table.Compact(t.Context(), merges[:1+len(merges)/2])
			require.NoError(t, err)
			table, err = createLake(t, dir).Table(t.Context(), "t")
			require.NoError(t, err)
			require.Equal(t, mark, OriginOf(table.Files...).Mark)
			require.Equal(t, rows, table.Rows())
		}
		require.Equal(t, def.Partition, table.Def.Partition)
		require.Equal(t, def.Split, table.Def.Split)
		requireLaidOut(t, eng, table, expected)
	}
}

// The hashes are those of the Iceberg specification's appendix B.
func TestBucketsAreIcebergs(t *testing.T) {
	const buckets = 1<<31 - 1
	require.EqualValues(t, 2017239379, Bucket(buckets, schema.Long, 34, nil))
	require.EqualValues(t, -653330422&buckets, Bucket(buckets, schema.Date, 17486, nil))
	require.EqualValues(t, 1210000089, Bucket(buckets, schema.Text, 0, []byte("iceberg")))
}

func TestBatchesComeBeforeTheirQueryEnds(t *testing.T) {
	eng := engine.New(t.TempDir())
	defer eng.Close()
	enough, next := errors.New("enough"), int64(0)
	endless := func(emit func(*columnar.Batch) error) error {
		return eng.WithSession(t.Context(), "", func(s *engine.Session) error {
			return SelectBatches(t.Context(), s, "FROM range(1000000000000000)", columnar.NewBatch([]schema.Column{{Type: schema.Long}}), emit)
		})
	}
	require.ErrorIs(t, endless(func(b *columnar.Batch) error {
		if b.Vectors[0].Numbers[0] != next {
			return errors.New("out of order")
		}
		if next += int64(b.Rows); next == 2*batchRows {
			return enough
		}
		return nil
	}), enough)
	require.ErrorContains(t, endless(func(*columnar.Batch) error { panic("a slip") }), "a slip")
}

func TestFilesSortedByAKeyHaveShorterRowGroups(t *testing.T) {
	l := createLake(t, t.TempDir())
	eng := engine.New(l.ScratchDir())
	defer eng.Close()
	for sort, want := range map[string]int{"id": 2, "app": 1} {
		def := &schema.Table{Columns: []schema.Column{{ID: 1, Name: "id", Type: schema.Text}, {ID: 2, Name: "app", Type: schema.Text}}, Sort: []string{sort}}
		var files []*File
		require.NoError(t, eng.WithSession(t.Context(), "", func(s *engine.Session) (err error) {
			files, err = l.WriteSelect(t.Context(), s, "t", def, "SELECT range, range % 5 FROM range(70000)", Origin{})
			return err
		}))
		groups := 0
		require.NoError(t, l.Draft("t", def, files).ReadFiles(files, def.Columns, func(*columnar.Batch) error {
			groups++
			return nil
		}))
		require.Equal(t, want, groups, sort)
	}
}
