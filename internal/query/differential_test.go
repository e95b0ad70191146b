package query

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

var (
	seed    = flag.Uint64("seed", 1, "of the differential test")
	queries = flag.Int("queries", 100, "that the differential test makes for each zone")
)

// Each zone has its data around a day on which its clocks are odd.
var oddDays = map[string]string{
	"UTC":               "2024-01-01", // a new year, month and week
	"Asia/Kolkata":      "2024-01-01",
	"America/Sao_Paulo": "2018-11-04", // no midnight
	"America/Havana":    "2020-11-01", // two midnights
	"America/St_Johns":  "2006-10-29", // back from 00:01 to the day before
	"Pacific/Apia":      "2011-12-30", // no such day
}

// TestPruningKeepsAnswers compares random queries with the same text over views of all files. Half are answered from memory.
func TestPruningKeepsAnswers(t *testing.T) {
	for zone, date := range oddDays {
		t.Run(zone, func(t *testing.T) {
			day, err := time.Parse(time.DateOnly, date)
			require.NoError(t, err)
			g := generator{rand.New(rand.NewPCG(*seed, uint64(day.Unix())+uint64(len(zone)))), day}
			f := newFixture(t)
			g.fill(f, "t")
			g.fill(f, "u")
			require.NoError(t, f.engine.WithSession(t.Context(), zone, func(unpruned *engine.Session) error {
				for _, name := range []string{"t", "u"} {
					table, err := f.lake.Table(t.Context(), name)
					require.NoError(t, err)
					require.NoError(t, unpruned.Exec(t.Context(), "CREATE TEMP VIEW "+name+" AS "+table.Relation(table.Files, lake.RelationOptions{})))
				}
				pruned := 0
				for i := range *queries {
					if i == *queries/2 {
						hot := f.keepHot()
						f.heat(hot, "t")
						f.heat(hot, "u")
					}
					text := g.query()
					var want result
					if unpruned.Stream(t.Context(), text, &want) != nil {
						continue
					}
					got, err := f.try(Request{SQL: text, Timezone: zone})
					require.NoError(t, err, text)
					require.Equal(t, want.rows, got.rows, text)
					if got.Stats.FilesRead < got.Stats.FilesTotal {
						pruned++
					}
				}
				require.Greater(t, pruned, *queries/5, "too few queries were pruned to prove anything")
				return nil
			}))
		})
	}
}

type generator struct {
	*rand.Rand
	day time.Time
}

func pick[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

var longText = strings.Repeat("m", 70) // beyond what a bound holds

// instant is mostly within hours of the odd day, where mistakes would show.
func (g generator) instant() time.Time {
	halfHours := pick(g, g.IntN(32)-14, g.IntN(32)-14, g.IntN(240)-120, 48*(g.IntN(20)-10))
	return g.day.Add(time.Duration(halfHours)*30*time.Minute + pick(g, 0, 0, time.Microsecond, -time.Microsecond))
}

// fill writes tiny files, so that their bounds are narrow.
func (g generator) fill(f *fixture, name string) {
	var files [][][]any
	for range 24 {
		at := g.instant()
		row := func() []any {
			return []any{
				at, g.Int(),
				pick[any](g, nil, g.IntN(7)-3, g.IntN(7)-3, 1<<53+1),
				pick[any](g, nil, float64(g.IntN(5))/10, math.Copysign(0, -1), math.NaN(), math.Inf(1)),
				pick[any](g, nil, "", "a", "B", "é", "1", longText+"a", longText+"z"),
				pick[any](g, nil, 0, 1),
				pick[any](g, nil, int(schema.Daily.Of(g.instant().UnixMicro()))),
			}
		}
		files = append(files, [][]any{row(), row()}[:1+g.IntN(2)])
	}
	f.create(name, definition(
		schema.Column{Name: "ts", Type: schema.Timestamp}, schema.Column{Name: "id", Type: schema.Long},
		schema.Column{Name: "n", Type: schema.Long}, schema.Column{Name: "x", Type: schema.Double},
		schema.Column{Name: "s", Type: schema.Text}, schema.Column{Name: "b", Type: schema.Bool},
		schema.Column{Name: "d", Type: schema.Date},
	), files...)
}

func (g generator) query() string {
	const one, two = "SELECT count(*), sum(id) FROM ", "SELECT count(*), sum(l.id), sum(r.id) FROM "
	bare, both := func() string { return g.test(g.IntN(3), "") }, func() string { return g.test(g.IntN(3), "l.", "r.") }
	other, side := pick(g, "t", "u"), pick(g, "", "LEFT", "RIGHT", "FULL")
	switch g.IntN(20) {
	case 0, 1:
		return fmt.Sprintf(two+"t l %s JOIN %s r ON l.n = r.n AND %s WHERE %s", side, other, both(), both())
	case 2:
		return fmt.Sprintf(two+"t l %s JOIN u r USING (n, s, b) WHERE %s", side, g.test(1, "", "l.", "r."))
	case 3:
		return fmt.Sprintf(two+"t l %s JOIN u r ON l.id = r.id OR l.s = r.s WHERE %s.%s IS NULL", side, pick(g, "l", "r"), pick(g, "id", "n"))
	case 4:
		return fmt.Sprintf(one+"t l %s JOIN %s r ON l.n = r.n AND %s WHERE %s", pick(g, "SEMI", "ANTI"), other, both(), bare())
	case 5:
		return fmt.Sprintf(one+"t l WHERE %s EXISTS (FROM %s r WHERE l.n = r.n AND %s)", pick(g, "", "NOT"), other, g.test(1, "", "l.", "r."))
	case 6:
		return fmt.Sprintf("WITH t AS (SELECT * REPLACE (-n AS n) FROM t WHERE %s) "+one+"t WHERE %s", bare(), bare())
	case 7:
		return fmt.Sprintf(one+"(SELECT id, -n AS n, ts + INTERVAL 1 DAY AS ts FROM t WHERE %s)", bare())
	case 8:
		return fmt.Sprintf(two+"t l ASOF %s JOIN u r ON l.id >= r.id WHERE %s", pick(g, "", "LEFT"), both())
	case 9, 10, 11:
		return fmt.Sprintf(one+"(%s) q WHERE %s", g.subquery(2), g.test(g.IntN(2), "", "q."))
	case 12:
		return fmt.Sprintf("WITH q AS (%s), p AS (FROM q) "+two+"p l %s JOIN %s r ON l.n = r.n WHERE %s", g.subquery(1), side, pick(g, "q", "p", "u", "u"), both())
	case 13:
		return fmt.Sprintf(two+"(%s) l %s JOIN (%s) r ON l.n = r.n AND %s WHERE %s", g.subquery(1), side, g.subquery(1), both(), both())
	}
	return one + "t WHERE " + bare()
}

// subquery has columns of the tables' names and types, which need not be the tables' own.
func (g generator) subquery(depth int) string {
	from := pick(g, "t", "u")
	if depth > 1 && g.IntN(2) == 0 {
		from = "(" + g.subquery(depth-1) + ")"
	}
	return fmt.Sprintf(pick(g,
		"FROM %s", "SELECT DISTINCT * FROM %s", "SELECT * REPLACE (-n AS n) FROM %s", "SELECT -n AS n, * FROM %s",
		"FROM %s ORDER BY id LIMIT 9", "SELECT DISTINCT ON (b) * FROM %s ORDER BY id", "FROM %s QUALIFY rank() OVER (ORDER BY id) < 9",
		"SELECT ts, count(*) OVER () AS id, n, x, s, b, d FROM %s", "SELECT ts, id, id %% 3 AS n, x, s, NOT b AS b, ts::DATE AS d FROM %s",
		"SELECT date_trunc('day', ts) AS ts, sum(id) AS id, n, max(x) AS x, s, b, min(d) AS d FROM %s GROUP BY ALL",
		"SELECT max(ts) AS ts, sum(id) AS id, n, 0.1 AS x, s, b, d FROM %s GROUP BY ROLLUP (n, s, b, d)",
		"SELECT j.* FROM %s i LEFT JOIN u j ON i.n = j.n", "SELECT i.ts, i.id, n, j.x, j.s, i.b, j.d FROM %s i FULL JOIN u j USING (n)",
		"FROM %s i, u j WHERE i.n < j.n",
	), from)
}

func (g generator) test(depth int, qualifiers ...string) string {
	if depth > 0 {
		return fmt.Sprintf("%s(%s %s %s)", pick(g, "", "", "NOT "), g.test(depth-1, qualifiers...), pick(g, "AND", "AND", "OR"), g.test(g.IntN(depth), qualifiers...))
	}
	operand, constant := g.operand()
	operand = strings.ReplaceAll(operand, "@", pick(g, qualifiers...))
	not, op := pick(g, "", "", "NOT"), pick(g, "=", "<>", "<", "<=", ">", ">=")
	switch g.IntN(8) {
	case 0:
		return fmt.Sprintf("%s %s IN (%s, %s)", operand, not, constant(), constant())
	case 1:
		return fmt.Sprintf("%s %s BETWEEN %s AND %s", operand, not, constant(), constant())
	case 2:
		return fmt.Sprintf("%s %s", operand, pick(g, "IS NULL", "IS NOT NULL", "IS DISTINCT FROM "+constant()))
	case 3:
		return fmt.Sprintf("%s %s %s", constant(), op, operand)
	}
	return fmt.Sprintf("%s %s %s", operand, op, constant())
}

// operand has @ for its qualifier, and comes with a maker of constants to compare it with.
func (g generator) operand() (string, func() string) {
	from := func(constants ...string) func() string {
		return func() string { return pick(g, slices.Concat(constants, constants, []string{"NULL"})...) }
	}
	switch g.IntN(12) {
	case 0, 1:
		return "@n", from("0", "1", "-2", "1.5", "-0.5", "'2'", "'1.5'", "1e0", "1 + 1", "9007199254740992", "9007199254740992::DOUBLE", "2::FLOAT")
	case 2:
		return "@x", from("0", "0.1", "0.3", "0.1::FLOAT", "'nan'", "'inf'::DOUBLE", "-0.0", "0.1 + 0.2")
	case 3:
		return "@s", from("''", "'a'", "'b'", "'b' COLLATE nocase", "'é'", "lower('B')", "'"+longText+"a'", "'"+longText+"n'", "'"+longText[:64]+"'")
	case 4:
		return pick(g, "@b", "(NOT @b)"), from("true", "false", "'t'", "1")
	case 5:
		year := g.day.Year()
		return pick(g, "year(@ts)", "extract(year FROM @ts::DATE)"), from(fmt.Sprint(year), fmt.Sprint(year-1), fmt.Sprint(year, ".5"))
	}
	unit := pick(g, "hour", "day", "day", "week", "month", "year")
	return pick(g, "@ts", "@d", "@ts::DATE", "@ts::DATE", "@ts::TIMESTAMP", "date_trunc('"+unit+"', @ts)",
		"date_trunc('"+unit+"', @ts)::DATE", "date_trunc('"+unit+"', @ts::DATE)", "date_trunc('"+unit+"', @ts::TIMESTAMP)"), g.time
}

func (g generator) time() string {
	at := g.instant()
	date, clock := "'"+at.Format(time.DateOnly)+"'", "'"+at.Format("2006-01-02 15:04:05.999999")+"'"
	return pick(g, date, date, clock, "DATE "+date, "TIMESTAMP "+clock, "TIMESTAMPTZ "+date,
		"TIMESTAMPTZ '"+at.Format(time.RFC3339Nano)+"'", pick(g, "", "TIMESTAMPTZ ", "TIMESTAMP ")+"'"+at.Format(utcLayout)+"'",
		"DATE "+date+" - INTERVAL 1 DAY", pick(g, "now()", "'infinity'", "'-infinity'::DATE"))
}
