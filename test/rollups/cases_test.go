package rollups

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/query"
	"tarn/internal/rollup"
)

func TestWhatIsServed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.create(rollup.Definition{Dimensions: allDimensions, Measures: allMeasures, Grain: rollup.Day})
	w.refresh()
	for _, text := range []string{
		"SELECT count(*), count(price), sum(units), avg(price), min(ts), count_if(won) FROM events WHERE country = 'nowhere' OR length(app) > 99",
		"SELECT country, sum(price) AS price, max(units) AS units FROM events GROUP BY country HAVING price > 0 ORDER BY price, units, 1",
		"SELECT date_trunc('day', ts) AS ts, count(*) FROM events GROUP BY 1 ORDER BY ts",
		`SELECT "sum(price)", "count_star()" FROM (SELECT SUM(Price), COUNT(*) FROM Events)`,
		"SELECT count(*), count(*), (SELECT max(units) FROM events), {'a': sum(units)}, struct_pack(b := count(*)) FROM main.events",
		"SELECT tier + 1 AS next, sum(next), sum(price) AS total, total / count(*) FROM events WHERE next > 0 GROUP BY next ORDER BY 1",
		"SELECT country, count(*) FROM events GROUP BY 1 QUALIFY row_number() OVER (ORDER BY sum(units) DESC, country) <= 2 ORDER BY 1",
		"SELECT country FROM events GROUP BY ALL ORDER BY 1",
		"SELECT count(*) FROM events e ANTI JOIN rates r USING (country)",
		"SELECT count(country), count(e.country), count(*) FROM events e FULL JOIN rates r USING (country)",
		"SELECT count(*), sum(n) FROM events, range(tier + 2) r(n)",
		"SELECT count(*) FROM events WHERE ts < now() AND ts >= current_date - INTERVAL 90 YEAR",
		"SELECT sum(1.5), avg(2), sum(NULL), count(NULL), min('x'), sum(tier * 0.25), sum(huge), sum(huge * 0.5) FROM events",
		"WITH events AS (SELECT app, count(*) AS n FROM events GROUP BY 1) SELECT count(*), sum(n) FROM events",
		"SELECT count(*) FROM events; -- the end",
		"SELECT ts::DATE, count(*) FROM events GROUP BY 1 UNION ALL SELECT NULL, count(*) FROM events ORDER BY ts::DATE",
		"SELECT count(*), (SELECT count(*) FROM (DESCRIBE WITH rates AS (FROM rates) SELECT 1)) FROM events",
		"WITH w AS (SELECT * FROM events WHERE won) SELECT country, sum(price) FROM w GROUP BY 1 ORDER BY 1",
		"WITH a AS (FROM events WHERE won), b AS (SELECT tier, price FROM a WHERE tier > 0), c AS (SELECT sum(b.price) FROM b) FROM c",
		"SELECT d, sum(spend), count(*) FROM (SELECT ts::DATE AS d, price AS spend FROM events WHERE country = 'US') GROUP BY 1 ORDER BY 1",
		"SELECT price, sum(tier), count(*) FROM (SELECT tier AS price, price AS tier FROM events) GROUP BY 1 ORDER BY 1",
		"SELECT count(*), sum(t) FROM (SELECT tier AS t FROM events WHERE t > 0)",
		"SELECT s.c FROM (SELECT lower(country) AS c FROM events) s GROUP BY ALL ORDER BY 1",
		"SELECT count(*), count(one) FROM rates LEFT JOIN (SELECT country, 1 AS one FROM events WHERE won) USING (country)",
	} {
		require.NotNil(t, w.compare(sqlOnly(text), !strings.Contains(text, ";")).Stats.Rollup, text)
	}
	for text, reason := range map[string]string{
		"SELECT app FROM events ORDER BY 1 LIMIT 3":                                    "single rows",
		"SELECT 1 FROM events GROUP BY ALL":                                            "single rows",
		"SELECT DISTINCT app, count(*) OVER (PARTITION BY app) FROM events ORDER BY 1": "single rows",
		"SELECT median(tier) FROM events":                                              "median needs single rows",
		"SELECT geomean(tier + 2) FROM events":                                         "geomean needs single rows",
		"SELECT tier.sum() FROM events GROUP BY app ORDER BY 1":                        "tier.sum",
		"SELECT count(DISTINCT note) FROM events":                                      "it lacks note",
		"SELECT count(*) FROM events WHERE price > 0.5":                                "it lacks price",
		"SELECT count(*) FROM events WHERE random() < 2":                               "random",
		"SELECT count(*) FROM events USING SAMPLE 10 ROWS":                             "sample",
		"SELECT count(DISTINCT events) FROM events":                                    "no column",
		"SELECT max(COLUMNS('^t')) FROM events":                                        "star",
		"SELECT sum(#4) FROM events":                                                   "POSITIONAL_REFERENCE",
		"SELECT sum(units) FROM events e(a, b, c, units, d, e, f, g)":                  "renames",
		"SELECT count(*) FROM events NATURAL JOIN rates":                               "join",
		"SELECT (SELECT sum(tier)) FROM events GROUP BY app ORDER BY 1":                "subquery",
		"SELECT (SELECT sum(r.rate) FROM events LIMIT 1) FROM rates r":                 "subquery",
		"SELECT second(ts), count(*) FROM events GROUP BY 1 ORDER BY 1":                "more finely",
		"SELECT hour(ts), count(*) FROM events GROUP BY 1 ORDER BY 1":                  "needs the grain hour",
		"SELECT count(*) FROM (SELECT price AS p FROM events WHERE p > 0.5)":           "it lacks price",
		"SELECT count(*) FROM (SELECT price AS p FROM events) WHERE p > 0.5":           "it lacks price",
		"SELECT count(*) FROM (FROM events LIMIT 5)":                                   "single rows",
		"SELECT sum(n) FROM (SELECT count(*) OVER () AS n FROM events)":                "single rows",
		"WITH w AS (FROM events) SELECT count(*), (SELECT max(note) FROM w) FROM w":    "single rows",
		"SELECT sum(price_1) FROM (SELECT price, units AS price FROM events)":          "two columns",
		"SELECT sum(unnamed_subquery.price) FROM (FROM events)":                        "made up",
		"SELECT count(DISTINCT s) FROM (SELECT price FROM events) s":                   "no column",
		"SELECT count(*), 'tarn:table:0' FROM events":                                  "tarn:",
	} {
		a := w.compare(query.Request{SQL: text, Explain: true}, false)
		require.Nil(t, a.Stats.Rollup, text)
		var reasons strings.Builder
		for _, read := range a.Explain {
			for _, v := range read.Rollups {
				reasons.WriteString(v.Reason)
			}
		}
		require.Contains(t, reasons.String(), reason, text)
	}
}

func TestErrorsSpeakOfTheQueryAsWritten(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.createFor(sqlOnly("SELECT country, sum(price) FROM events GROUP BY 1"))
	for _, text := range []string{
		"SELECT country, sum(price) FROM events", "SELECT sum(price), price FROM events", "SELECT sum(sum(price)) FROM events",
		"SELECT country::INT, count(*) FROM events GROUP BY 1", "SELECT count(*) FROM events WHERE sum(price) > 0", "SELECT sum(prize) FROM events",
		"SELECT count(*) FILTER (WHERE ts > 'never') FROM events", "SELECT sum(upper(country)) FROM events",
	} {
		got := query.Run(t.Context(), w.lake, w.engine, query.Request{SQL: text}, &answer{})
		want := query.Run(t.Context(), w.lake, w.engine, query.Request{SQL: text, NoRollups: true}, &answer{})
		require.Error(t, want, text)
		require.Error(t, got, text)
		require.Equal(t, strings.Fields(want.Error())[:2], strings.Fields(got.Error())[:2], text)
		require.NotContains(t, got.Error(), "tarn:", text)
	}
}

func TestZonesNeedNoScan(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, zone := range zones[2:] {
		for _, text := range []string{
			"SELECT date_trunc('day', ts), ts::DATE, count(*) FROM events WHERE ts >= '2018-11-02' AND ts < '2018-11-06' GROUP BY ALL ORDER BY 1",
			"SELECT date_trunc('hour', ts), hour(ts), count(*) FROM events WHERE ts >= '2018-11-04' GROUP BY ALL ORDER BY 1",
		} {
			request := query.Request{SQL: text, Timezone: zone}
			w.createFor(request)
			a := w.compare(request, false)
			require.NotNil(t, a.Stats.Rollup, "%s in %s", text, zone)
			// Havana's clock went back to midnight, so a bucket of days has two offsets that disagree on the date.
			if zone != "America/Havana" && zone != "America/Sao_Paulo" || strings.Contains(text, "hour") {
				require.Zero(t, a.Stats.FilesRead, "%s in %s", text, zone)
			}
			w.dropAll()
		}
	}
}

func TestAScanInUTCAsksNoZone(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var keys []string
	for unit := range strings.FieldsSeq("minute hour day week month quarter year") {
		keys = append(keys, "date_trunc('"+unit+"', ts)")
	}
	for part := range strings.FieldsSeq(`minute hour month monthname last_day quarter year decade century millennium
		day dayofmonth dayofweek isodow weekday dayname dayofyear week weekofyear yearweek isoyear`) {
		keys = append(keys, part+"(ts)")
	}
	keys = append(keys, "ts::DATE", "extract(doy FROM ts)", "extract(dow FROM ts)", "strftime(ts, '%Y %y %m %b %B %d %a %A %j %w %u %U %W %V %G %x %H %I %p %M')")
	// Such as the days around a new year, whose weeks belong to another.
	w.commit("events", &lake.Change{Add: w.write("events", w.events().Def, `SELECT make_timestamptz(y, 1, 1, 0, 0, 0) + to_hours(h) - INTERVAL 1 MICROSECOND,
		'', '', 0, true, 0, 0, 0, 0, '' FROM unnest([1500, 1970, 2000, 2021]) a(y), unnest([0, 1]) b(h)`)})
	list := strings.Join(keys, ", ")
	request := sqlOnly("SELECT " + list + ", median(units) FROM events WHERE ts::DATE <> '2018-11-02' GROUP BY " + list + " ORDER BY 1")
	w.compare(request, false)
	_, err := query.Use(t.Context(), w.lake, w.engine, request, func(s *engine.Session, text string) error {
		require.Equal(t, 2*len(keys)+1, strings.Count(text, "make_timestamp("))
		return s.Exec(t.Context(), text)
	})
	require.NoError(t, err)
	require.Equal(t, w.types(query.Request{SQL: request.SQL, NoRollups: true}), w.types(request))
}

func TestTheCheapestIsTaken(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	wide := w.create(rollup.Definition{Dimensions: allDimensions, Grain: rollup.Hour})
	narrow := w.create(rollup.Definition{Dimensions: []string{"country"}, Grain: rollup.Day})
	w.refresh()
	a := w.compare(query.Request{SQL: "SELECT country, count(*) FROM events GROUP BY 1 ORDER BY 1", Explain: true}, false)
	require.Equal(t, narrow.Name, *a.Stats.Rollup)
	require.Len(t, a.Explain[0].Rollups, 2)
	for _, v := range a.Explain[0].Rollups {
		require.Equal(t, v.Rollup == wide.Name, strings.HasSuffix(v.Reason, narrow.Name+" is cheaper"), v.Reason)
	}
	ragged := w.compare(sqlOnly("SELECT count(*) FROM events WHERE ts >= '2018-11-01 10:20' AND ts < '2018-11-06'"), false)
	require.NotNil(t, ragged.Stats.Rollup)
	require.Equal(t, 1, ragged.Stats.FilesRead)
}

func TestASampleDecidesBetweenLargeRollups(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	// Tier 1 has many values of units and one of huge. Tier 2 has one of units, and more of huge.
	w.commit("events", &lake.Change{Add: w.write("events", w.events().Def, fmt.Sprintf(`SELECT make_timestamptz(%d + range * 280000), '', '', 1 + (range %% 17 > 7)::INT AS tier,
		true, 0, 0, if(tier = 1, range, 0), if(tier = 2, range, 0), '' FROM range(2400000)`, firstDay.UnixMicro()))})
	smaller := w.create(rollup.Definition{Dimensions: []string{"tier", "units"}, Grain: rollup.Day})
	larger := w.create(rollup.Definition{Dimensions: []string{"tier", "huge"}, Grain: rollup.Day})
	w.refresh()
	for filter, want := range map[string]rollup.Rollup{"e.tier = 1": larger, "tier = 2": smaller, "tier = (SELECT 1)": smaller} {
		a := w.compare(query.Request{SQL: "SELECT count(*) FROM events e WHERE " + filter, Explain: true}, false)
		require.Equal(t, want.Name, *a.Stats.Rollup, filter)
		require.Equal(t, !strings.Contains(filter, "SELECT"), strings.Contains(a.Explain[0].Rollups[0].Reason, "of a sample"), filter)
	}
}

func (w *world) hide(files []*lake.File) (restore func()) {
	for _, f := range files {
		require.NoError(w, os.Rename(w.lake.Path(f.Name), w.lake.Path(f.Name)+".hidden"))
	}
	return func() {
		for _, f := range files {
			require.NoError(w, os.Rename(w.lake.Path(f.Name)+".hidden", w.lake.Path(f.Name)))
		}
	}
}

func TestARefreshReadsOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	w, request := newWorld(t), sqlOnly("SELECT ts::DATE, sum(units) FROM events GROUP BY 1 ORDER BY 1")
	w.createFor(request)
	old := w.events().Files
	w.delete(old[3], "won")
	require.Equal(t, 1, w.compare(request, false).Stats.FilesRead)
	restore := w.hide(append(old[:3:3], old[4:]...))
	for range 8 {
		w.append(4, 2, 50)
		w.refresh()
	}
	restore()
	w.compact(true)
	require.Zero(t, w.compare(request, false).Stats.FilesRead)
	behind, err := rollup.Behind(t.Context(), w.lake, "events")
	require.NoError(t, err)
	require.False(t, behind)

	w.commit("events", &lake.Change{Remove: w.events().Files})
	w.refresh()
	rollups, err := rollup.List(t.Context(), w.lake, "events")
	require.NoError(t, err)
	require.Zero(t, rollups[0].Rows, "deleted rows must not live on in a rollup")
}

func TestADamagedRollupCostsOnlyAScan(t *testing.T) {
	t.Parallel()
	w, request := newWorld(t), sqlOnly("SELECT count(*) FROM events WHERE ts >= '2018-11-01'")
	w.createFor(request)
	want := w.compare(request, false)
	state, err := w.lake.Table(t.Context(), *want.Stats.Rollup)
	require.NoError(t, err)
	w.hide(state.Files)
	got := w.ask(request)
	require.Equal(t, want.rows, got.rows)
	require.Nil(t, got.Stats.Rollup)
	require.Contains(t, got.Notes[0], state.Name)

	w.delete(w.events().Files[5], "won")
	w.refresh()
	require.NotNil(t, w.compare(request, false).Stats.Rollup)
}

func TestAnAppSeesOnlyItsOwnRows(t *testing.T) {
	t.Parallel()
	w, scope := newWorld(t), &query.Scope{App: "game"}
	name := w.create(rollup.Definition{Dimensions: []string{"country"}}).Name
	w.refresh()
	// The cast fails for every other app.
	a := w.compare(query.Request{SQL: "SELECT app, count(*) FROM events WHERE replace(app, 'game', '1')::INT = 1 GROUP BY 1", Scope: scope, Explain: true}, false)
	require.Equal(t, name, *a.Stats.Rollup)
	require.Len(t, a.rows, 1)
	require.Nil(t, a.Explain)
	for _, scope := range []*query.Scope{scope, {Table: "events"}} {
		require.ErrorIs(t, query.Run(t.Context(), w.lake, w.engine, query.Request{SQL: "FROM " + name, Scope: scope}, &answer{}), query.ErrForbidden)
	}
}
