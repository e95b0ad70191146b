package audience

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/schema"
)

func fewEvents() []event {
	return []event{
		{at: firstDay, user: "ann", app: "shop", name: "purchase", country: "NO", tags: `["red",7]`, level: 7},
		{at: firstDay.Add(23 * time.Hour), user: "ann", app: "shop", name: "view", country: "007", push: true},
		{at: firstDay.AddDate(0, 0, 5), user: "bob", app: "shop", name: "view", country: "NO", push: true, tags: `["blue"]`},
		{at: firstDay.AddDate(0, 0, 5), user: "cy", app: "shop", name: "😀/"},
		{at: firstDay, app: "shop", name: "crawl"},
	}
}

func TestCriteria(t *testing.T) {
	w := newWorld(t, "")
	w.load(fewEvents())()
	for _, c := range []struct {
		definition string
		size       int64
		method     Method
		note       string
	}{
		{`{}`, 3, BySketch, ""},
		{`{attrs: {Geo.Country: NO}}`, 2, BySketch, ""},
		{`{attrs: {geo_country: 007}}`, 1, BySketch, ""},
		{`{attrs: {push: True}}`, 2, BySketch, ""},
		{`{attrs: {geo_country: NO, push: true}}`, 1, ByScan, ""},
		{`{attrs: {geo_country: [null, 007]}}`, 2, ByScan, ""},
		{`{attrs: {tags: [7, green]}}`, 1, ByScan, ""},
		{`{attrs: {level: 007}}`, 1, ByScan, ""},
		{`{attrs: {at: "2024-03-29 23:00:00"}}`, 1, ByScan, ""},
		{"{\n\t\"event\":\"\\ud83d\\ude00\\/\"}", 1, BySketch, ""},
		{`{where: "Geo.Country = 'NO' AND NOT push"}`, 1, ByScan, ""},
		{`{where: "nullif(split_part(geo_country, '0', 3), '') = '7' -- why"}`, 1, ByScan, ""},
		{`{where: "list_bool_or(list_transform([1, 7], lambda x: x = level))"}`, 1, ByScan, ""},
		{`{where: "\"at\" < now() - INTERVAL 1 DAY AND \"at\"::DATE < current_date AND event SIMILAR TO 'v.*'"}`, 2, ByScan, ""},
		{`{having: "count(DISTINCT event) FILTER (level >= 0) > 1"}`, 1, ByScan, ""},
		{`{min_count: 1}`, 3, BySketch, ""},
		{`{max_count: 1}`, 2, ByScan, ""},
		{`{sequence: [{event: purchase}, {event: view}], within: 23h}`, 1, ByScan, ""},
		{`{sequence: [{event: purchase}, {event: view}], within: 82799s}`, 0, ByScan, ""},
		{`{sequence: [{}, {}], last: 5d}`, 0, ByScan, ""},
		{`{last: 5d}`, 2, BySketch, ""},
		{`{last: 6d}`, 3, BySketch, ""},
		{`{event: crawl}`, 0, BySketch, ""},
		{`{intersect: [{}, {event: purchse}]}`, 0, BySketch, `the event "purchse" never occurs in t: did you mean "purchase"?`},
		{`{app: [shop, shp]}`, 3, BySketch, `the app "shp" never occurs in t: did you mean "shop"?`},
		{`{from: 2024-03-30, to: 2024-04-02}`, 0, BySketch, "t has no events from 2024-03-30 to 2024-04-02; its events are from 2024-03-29 to 2024-04-03 (UTC)"},
		{`{from: 0001-01-01, to: 9999-12-31}`, 3, BySketch, ""},
		{"{union: [" + strings.Repeat("{event: view},", schema.MaxCriteria/10) + "]}", 2, BySketch, ""},
	} {
		for _, exact := range []bool{false, true} {
			result := w.size(c.definition, Options{AsOf: "2024-04-03", Exact: exact})
			require.Equal(t, c.size, result.Estimate, c.definition)
			require.Equal(t, c.note, strings.Join(result.Notes, "\n"), c.definition)
			require.Equal(t, exact || c.method == ByScan, result.Method == ByScan, c.definition)
		}
	}
}

func TestBadDefinitions(t *testing.T) {
	w := newWorld(t, "")
	w.load(fewEvents())()
	for definition, message := range map[string]string{
		"":                                        "is empty",
		"{event: [":                               "yaml:",
		"{}\n---\n{}":                             "more after",
		"[]":                                      "expected a mapping",
		"union:\n  - {evnt: a}":                   `line 2, column 6: unknown field "evnt": did you mean "event"?`,
		"{attrs: {country: US}}":                  `column 10: unknown column "country": did you mean "geo_country"?`,
		"{attrs: {level: high}}":                  `column 17: "high" is not a long`,
		"{from: 2024-02-02, to: 2024-02-01}":      "reversed",
		"{from: 2024-02-30}":                      "is not a day",
		"{last: 3d, to: 2024-02-01}":              "either last",
		"{min_count: 0}":                          "from 1",
		"{min_count: 3, max_count: 2}":            "is above",
		"{within: 3d}":                            "belongs to a sequence",
		"{sequence: [{}], within: 3}":             "not a length of time",
		"{sequence: [{}], event: a}":              "cannot stand beside",
		"{sequence: [{min_count: 2}]}":            "column 13: a step is one event",
		"{saved: nobody}":                         `unknown audience "nobody"`,
		"{where: }":                               "has no value",
		"{where: levl > 1}":                       `column 9: unknown column "levl": did you mean "level"?`,
		"{where: level >}":                        "syntax error",
		"{where: lowr(app) = 'a'}":                `did you mean "lower"`,
		"{where: sum(level) > 1}":                 "aggregate",
		"{having: level > 1}":                     "GROUP BY",
		"{where: true ORDER BY 1}":                "one expression",
		"{where: true UNION SELECT 1}":            "one expression",
		"{where: 'true; SELECT 1'}":               "2 statements",
		"{where: true) OR (true}":                 "syntax error",
		"{where: level IN (SELECT 1)}":            "cannot hold a subquery",
		"{having: EXISTS (FROM 'a.csv')}":         "cannot hold a subquery",
		"{where: COLUMNS(*) IS NULL}":             "cannot hold a star",
		"{where: level = $1}":                     "cannot hold a parameter",
		"{where: read_text('a') = ''}":            "unknown function",
		"{where: random() < 0.5}":                 "more than its arguments",
		"{where: current_setting('threads') > 1}": "more than its arguments",
		"{where: pg_get_viewdef(1) = ''}":         "more than its arguments",
		"{where: current_schema = ''}":            "unknown column",
		"{last: 0d}":                              "such as 30d",
		"{event: a, event: b}":                    "given twice",
		"{event: []}":                             "is empty",
		"event: #en":                              "needs quotes",
		"{union: [{}], event: a}":                 "stand alone",
		"{union: []}":                             "takes a list",
		"{except: [{}]}":                          "to start from",
		"&loop {union: [*loop]}":                  "at most 64 levels",
		"{union: [" + strings.Repeat("{},", schema.MaxCriteria+1) + "]}": "at most 1000 criteria",
	} {
		_, err := w.ask(definition, Options{})
		require.ErrorAs(t, err, new(*DefinitionError), definition)
		require.ErrorContains(t, err, message, definition)
	}
}

func TestMissingRoles(t *testing.T) {
	w := newWorld(t, "")
	w.def.Roles, w.def.Partition = schema.Roles{User: "user"}, schema.Unpartitioned
	w.load(fewEvents())()
	result := w.size("{attrs: {geo_country: NO}}", Options{})
	require.Equal(t, []any{int64(2), BySketch}, []any{result.Estimate, result.Method})
	for definition, message := range map[string]string{"{last: 7d}": "no time column", "{app: shop}": "no app column"} {
		_, err := w.ask(definition, Options{})
		require.ErrorContains(t, err, message)
	}
	w.def.Roles.User = ""
	w.load(fewEvents())()
	w.refresh()
	_, err := w.ask("{}", Options{})
	require.ErrorContains(t, err, "no user column")
	tables, err := w.lake.Tables(t.Context())
	require.NoError(t, err)
	require.Equal(t, []string{"t"}, tables)
}

func TestChangedDefinitionIsScannedUntilRebuilt(t *testing.T) {
	w := newWorld(t, "")
	w.load(fewEvents())()
	w.def.Timezone = "Europe/Oslo"
	w.load(nil)()
	for _, method := range []Method{ByScan, BySketch} {
		result := w.size("{from: 2024-03-30, to: 2024-03-30}", Options{})
		require.Equal(t, []any{int64(1), method}, []any{result.Estimate, result.Method})
		w.refresh()
	}
}

func TestWideBoundsLeadToAScan(t *testing.T) {
	var events []event
	for user := range 60_000 {
		events = append(events, event{at: firstDay, user: fmt.Sprint(user), name: "view", push: user < 200})
	}
	w := newWorld(t, "")
	w.load(events)()
	const few = "{intersect: [{event: view}, {attrs: {push: true}}]}"
	result := w.size(few, Options{})
	require.Equal(t, []any{int64(200), true, ByScan}, []any{result.Estimate, result.Exact, result.Method})
	result = w.size(few, Options{MaxError: 1})
	require.Equal(t, []any{false, BySketch}, []any{result.Exact, result.Method})
	require.LessOrEqual(t, result.Upper, int64(200))
	result = w.size("{intersect: [{}, {attrs: {geo_country: none}}]}", Options{})
	require.Equal(t, []any{int64(0), true, BySketch}, []any{result.Upper, result.Exact, result.Method})
}

func TestDamagedSketchesAreScanned(t *testing.T) {
	w := newWorld(t, "")
	w.load(fewEvents())()
	sketches, err := w.lake.Table(t.Context(), "t"+schema.MonthlySketchesSuffix)
	require.NoError(t, err)
	require.NoError(t, os.Truncate(w.lake.Path(sketches.Files[0].Name), 100))
	result := w.size("{event: view}", Options{})
	require.EqualValues(t, 2, result.Estimate)
	require.Len(t, result.Notes, 1)
	require.Contains(t, result.Notes[0], "could not be read")
}
