// Package rollups compares the answers that rollups give with those of scans.
package rollups

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/derive"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/lake/laketest"
	"tarn/internal/query"
	"tarn/internal/rollup"
	"tarn/internal/schema"
)

// world has the tables events and rates. The events lie around the night in which São Paulo lost its midnight, New York
// had a day of 25 hours and Havana two midnights, and across the end of a month.
type world struct {
	*testing.T
	lake    *lake.Lake
	engine  *engine.Engine
	batches int
}

var firstDay = time.Date(2018, 10, 30, 0, 0, 0, 0, time.UTC)

const days = 8

// values make a row from h, which is a hash. Sums of price are exact in any order, and those of ratio are not.
var values = map[string]string{
	"app":     `['shop', 'game', NULL][1 + h(1) % 3]`,
	"country": `['DE', 'US', 'in', '', NULL][1 + h(2) % 5]`,
	"tier":    `nullif(h(3) % 4, 3) - 1`,
	"won":     `[true, false, false, NULL][1 + h(4) % 4]`,
	"price":   `nullif(h(5) % 9, 8) / 8 - 0.25`,
	"ratio":   `CASE WHEN h(6) % 400 = 0 THEN 'NaN'::DOUBLE ELSE h(7) % 1000 / 7 END`,
	"units":   `nullif(h(8) % 50, 7) - 2`,
	"huge":    `h(9) * CASE WHEN h(10) % 9 = 0 THEN -1 ELSE 1 END`,
	"note":    `CASE WHEN h(11) % 3 > 0 THEN 'n' || h(12) % 999 END`,
	"added":   `h(13) % 3`,
}

func newWorld(t *testing.T) *world {
	l, eng := laketest.New(t)
	w := &world{T: t, lake: l, engine: eng}
	events := table("ts timestamp", "app text", "country text", "tier long", "won boolean", "price double", "ratio double", "units long", "huge long", "note text")
	events.Roles, events.Partition, events.Sort = schema.Roles{Time: "ts", App: "app"}, schema.Daily, []string{"app", "ts"}
	w.commit("events", &lake.Change{Def: events})
	w.append(0, days, 6000)
	rates := table("country text", "region text", "rate double")
	w.commit("rates", &lake.Change{Def: rates, Add: w.write("rates", rates,
		`VALUES ('DE', 'eu', 1.5), ('US', 'am', 1), ('US', 'na', 0.5), ('FR', 'eu', 2), ('in', NULL, NULL)`)})
	return w
}

func table(columns ...string) *schema.Table {
	def := &schema.Table{}
	for i, column := range columns {
		name, kind, _ := strings.Cut(column, " ")
		c := schema.Column{ID: 10 + i, Name: name}
		if err := c.Type.UnmarshalText([]byte(kind)); err != nil {
			panic(err)
		}
		def.Columns = append(def.Columns, c)
	}
	return def
}

func (w *world) events() *lake.Table {
	t, err := w.lake.Table(w.Context(), "events")
	require.NoError(w, err)
	return t
}

func (w *world) commit(name string, change *lake.Change) {
	_, err := w.lake.Commit(w.Context(), name, func(*lake.Table) (*lake.Change, error) { return change, nil })
	require.NoError(w, err)
}

func (w *world) write(name string, def *schema.Table, rows string) (files []*lake.File) {
	require.NoError(w, w.engine.WithSession(w.Context(), "", func(s *engine.Session) (err error) {
		files, err = w.lake.WriteSelect(w.Context(), s, name, def, rows, lake.Origin{})
		return err
	}))
	return files
}

// append adds rows over some days. A third lie on a quarter of an hour, or a microsecond beside one.
func (w *world) append(first, count, rows int) {
	w.batches++
	def, start := w.events().Def, firstDay.AddDate(0, 0, first).UnixMicro()
	list := []string{fmt.Sprintf(`make_timestamptz(%d + CASE WHEN h(20) %% 3 = 0 THEN (1 + h(21) %% %d) * 900000000 + h(22) %% 3 - 1 ELSE h(21) %% %d END)`,
		start, count*96-1, int64(count)*schema.MicrosPerDay)}
	for _, c := range def.Columns[1:] {
		list = append(list, values[c.Name])
	}
	hashed := strings.ReplaceAll(strings.Join(list, ", "), "h(", "h(range, ")
	require.NoError(w, w.engine.Exec(w.Context(), engine.Statement{
		SQL: fmt.Sprintf("CREATE OR REPLACE MACRO h(i, salt) AS (md5_number_lower(concat(i, ' ', salt, ' %d')) >> 1)::BIGINT", w.batches),
	}))
	w.commit("events", &lake.Change{Add: w.write("events", def, fmt.Sprintf("SELECT %s FROM range(%d)", hashed, rows))})
}

func (w *world) delete(f *lake.File, where string) {
	change := &lake.Change{}
	_, err := w.events().Delete(w.Context(), w.engine, change, f, where)
	require.NoError(w, err)
	w.commit("events", change)
}

// compact merges all that it can. Unless it is careful, it also merges rows that rollups cover with rows that they do not.
func (w *world) compact(careful bool) {
	t := w.events()
	how := lake.Compaction{Through: t.Sequence(), Rows: 1 << 20, Bytes: 1 << 30, Watermarks: func(int32) []int64 { return nil }}
	var err error
	if careful {
		how.Watermarks, err = derive.Watermarks(w.Context(), w.lake, t)
		require.NoError(w, err)
	}
	_, err = t.Compact(w.Context(), t.PlanCompaction(how))
	require.NoError(w, err)
}

// redefine rewrites the table under a changed definition.
func (w *world) redefine(change func(def *schema.Table, newID int)) {
	t := w.events()
	def := t.Def.Clone()
	change(def, t.LastColumnID()+1)
	w.commit("events", &lake.Change{Def: def, Remove: t.Files, Add: w.write("events", def, t.SelectSorted(def, t.Files, ""))})
}

// widen makes a long column double as a load does, which keeps the files' marks.
func (w *world) widen(column string) {
	t := w.events()
	def := t.Def.Clone()
	def.Columns[def.Index(column)] = schema.Column{ID: t.LastColumnID() + 1, Name: column, Type: schema.Double}
	change := &lake.Change{Def: def, Remove: t.Files}
	for _, f := range t.Files {
		wide, err := t.Rewrite(w.Context(), w.engine, def, []*lake.File{f}, "")
		require.NoError(w, err)
		change.Add = append(change.Add, wide)
	}
	w.commit("events", change)
}

func (w *world) create(d rollup.Definition) rollup.Rollup {
	d.Table = "events"
	r, err := rollup.Create(w.Context(), w.lake, d, false)
	require.NoError(w, err)
	return r
}

func (w *world) refresh() {
	require.NoError(w, rollup.Refresh(w.Context(), w.lake, w.engine, "events"))
}

// createFor makes and fills the rollups that a query needs.
func (w *world) createFor(request query.Request) {
	uses, err := query.Needs(w.Context(), w.lake, w.engine, request)
	require.NoError(w, err, request.SQL)
	uses = slices.DeleteFunc(uses, func(u rollup.Use) bool { return u.Need.Table != "events" })
	for _, use := range uses {
		w.create(use.Need)
	}
	w.refresh()
}

type answer struct {
	columns []string
	rows    [][]engine.Cell
	query.Summary
}

func (a *answer) Begin(columns []string) error { a.columns = columns; return nil }
func (a *answer) End(s query.Summary) error    { a.Summary = s; return nil }
func (a *answer) Row(cells []engine.Cell) error {
	a.rows = append(a.rows, slices.Clone(cells))
	return nil
}

func (w *world) ask(request query.Request) (a answer) {
	require.NoError(w, query.Run(w.Context(), w.lake, w.engine, request, &a), request.SQL)
	return a
}

func (w *world) types(request query.Request) (types []string) {
	ctx := context.WithoutCancel(w.Context())
	_, err := query.Use(ctx, w.lake, w.engine, request, func(s *engine.Session, text string) error {
		return s.Query(ctx, "SELECT column_type FROM (DESCRIBE "+text+")", func(rows *sql.Rows) error {
			for rows.Next() {
				types = append(types, "")
				if err := rows.Scan(&types[len(types)-1]); err != nil {
					return err
				}
			}
			return nil
		})
	})
	require.NoError(w, err, request.SQL)
	return types
}

// compare asks with rollups and without, and returns the first answer. The query must order its rows completely.
func (w *world) compare(request query.Request, withTypes bool) answer {
	scan := request
	scan.NoRollups = true
	got, want := w.ask(request), w.ask(scan)
	about := fmt.Sprintf("in %q for %+v: %s", request.Timezone, request.Scope, request.SQL)
	require.Empty(w, got.Notes, "a rewrite failed, %s", about)
	require.Nil(w, want.Stats.Rollup)
	require.Equal(w, want.columns, got.columns, about)
	require.Len(w, got.rows, len(want.rows), about)
	for i := range want.rows {
		if !slices.EqualFunc(want.rows[i], got.rows[i], agree) {
			require.Equal(w, want.rows[i], got.rows[i], "row %d, %s", i, about)
		}
	}
	if withTypes && got.Stats.Rollup != nil {
		require.Equal(w, w.types(scan), w.types(request), about)
	}
	return got
}

// agree allows for the order in which doubles are added. Integers must have the same digits.
func agree(a, b engine.Cell) bool {
	if a == b || a.Kind != engine.Number || b.Kind != engine.Number || !strings.ContainsAny(a.Text+b.Text, ".e") {
		return a == b
	}
	x, _ := strconv.ParseFloat(a.Text, 64)
	y, _ := strconv.ParseFloat(b.Text, 64)
	return math.Abs(x-y) <= 1e-9*max(math.Abs(x), 1e-3)
}
