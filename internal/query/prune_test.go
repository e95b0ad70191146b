package query

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/schema"
)

func TestFilesRead(t *testing.T) {
	f := tenDays(t)
	for where, want := range map[string]int{
		`timestamp >= '2025-01-08'`:                                     3,
		`'2025-01-08' > Timestamp`:                                      7,
		`timestamp BETWEEN DATE '2025-01-02' AND '2025-01-04 12:00'`:    3,
		`timestamp::date = '2025-01-05'`:                                1,
		`date(timestamp) IN ('2025-01-05', DATE '2025-01-09')`:          2,
		`timestamp::date > '2025-01-05'`:                                5,
		`timestamp::date < '2025-01-05'`:                                4,
		`timestamp::timestamp < '2025-01-05'`:                           4,
		`date_trunc('day', timestamp) = '2025-01-05'`:                   1,
		`date_trunc('week', timestamp) >= '2025-01-06'`:                 5,
		`date_trunc('month', timestamp)::date = '2025-02-01'`:           0,
		`date_trunc('hour', timestamp) = '2025-01-05 23:00'`:            1,
		`year(timestamp) = 2024 OR extract(year FROM timestamp) > 2025`: 0,
		`timestamp > now() - INTERVAL 7 DAY`:                            0,
		`timestamp::date >= current_date - 7`:                           0,
		`timestamp >= DATE '2025-01-10' - INTERVAL '1 day'`:             2,
		`n = 3 OR page = 'e'`:                                           2,
		`n = '3'`:                                                       1,
		`n > 8.5`:                                                       3,
		`NOT (n > 2 OR page IS NULL)`:                                   2,
		`n NOT IN (1, 2) AND n NOT BETWEEN 4 AND 9`:                     2,
		`page IS NULL`:                                                  0,
		`n = 3 AND random() < 2`:                                        1,
		`n = 3 AND (true OR page = 1)`:                                  1,
		`n = 3 OR length(page) = 1`:                                     10,
		`n < random()`:                                                  10,
		`page = 'A' COLLATE nocase`:                                     10,
	} {
		stats := f.run("SELECT count(*) FROM events WHERE " + where).Stats
		require.Equal(t, []int{want, 10}, []int{stats.FilesRead, stats.FilesTotal}, where)
	}
	for text, want := range map[string]int{
		`FROM events a, events b WHERE a.n = 1 AND b.n = 2`:                                                            2,
		`FROM events e JOIN clicks c ON e.n = 1 AND c.n < 3`:                                                           3,
		`FROM events e LEFT JOIN clicks c ON e.n = 1 AND c.n < 3`:                                                      12,
		`FROM events e LEFT JOIN clicks c USING (n) WHERE c.page IS NULL`:                                              20,
		`FROM events e ASOF JOIN clicks c USING (timestamp) WHERE e.n = 1 AND c.n = 1`:                                 11,
		`FROM events WHERE n = 1 AND page IN (SELECT page FROM clicks WHERE n < 3)`:                                    3,
		`FROM events WHERE n = 1 USING SAMPLE 3`:                                                                       10,
		`FROM events e(a, page, n) WHERE page = 1`:                                                                     10,
		`FROM events, (SELECT DATE '2025-01-01' AS current_date) WHERE timestamp > current_date`:                       10,
		`FROM (FROM events) WHERE n = 1`:                                                                               1,
		`FROM (SELECT n AS m FROM (SELECT e.* FROM events e)) q WHERE q.m < 3`:                                         2,
		`WITH d AS (SELECT timestamp::date AS day, count(*) FROM events GROUP BY ALL) FROM d WHERE day = '2025-01-05'`: 1,
		`WITH a AS (FROM events), b AS (FROM a WHERE n > 1) FROM b WHERE n < 4`:                                        2,
		`WITH a AS (FROM events) FROM a x, a y WHERE x.n = 1`:                                                          10,
		`WITH a(t, m) AS (SELECT timestamp, n FROM events) FROM a, (SELECT 1 AS n) WHERE n = 1`:                        10,
		`FROM (SELECT timestamp, n FROM events) q(t, m), (SELECT 1 AS n) WHERE n = 1`:                                  10,
		`FROM (SELECT unnest({n: 1}), n FROM events) WHERE n = 1`:                                                      10,
		`FROM (SELECT 1 AS a, 1 AS a, n AS a_1 FROM events) WHERE a_1 = 1`:                                             10,
		`FROM (FROM events LIMIT 3) WHERE n = 1`:                                                                       10,
		`DESCRIBE events`:                                                                                              0,
		`PIVOT (FROM events WHERE n = 1) ON page`:                                                                      1,
	} {
		require.Equal(t, want, f.run(text).Stats.FilesRead, text)
	}
}

func TestExplainInAZone(t *testing.T) {
	r, err := tenDays(t).try(Request{SQL: "SELECT timestamp FROM events WHERE timestamp::date = '2025-01-05' ORDER BY 1", Timezone: "Asia/Kolkata", Explain: true})
	require.NoError(t, err)
	require.Equal(t, []string{"2025-01-05T04:30:00+05:30", "2025-01-05T06:30:00+05:30"}, r.rows)
	require.Len(t, r.Explain, 1)
	require.Equal(t, "timestamp >= '2025-01-04T18:30:00Z' AND timestamp < '2025-01-05T18:30:00Z'", r.Explain[0].Filter)
	require.Len(t, r.Explain[0].Files, 2)
}

// Each row's clock time comes twice, or its day starts twice.
func TestClocksThatGoBackLoseNoRow(t *testing.T) {
	for _, c := range []struct{ zone, at, where string }{
		{"America/Havana", "2020-11-01T04:30:00Z", "ts::date = '2020-11-01'"},
		{"America/St_Johns", "2006-10-29T02:30:30Z", "ts::date > '2006-10-28'"},
		{"America/St_Johns", "2006-10-29T03:00:00Z", "ts::date < '2006-10-29'"},
		{"Europe/Oslo", "2024-10-27T00:45:00Z", "ts::timestamp >= '2024-10-27 02:30'"},
	} {
		at, err := time.Parse(time.RFC3339, c.at)
		require.NoError(t, err)
		f := newFixture(t)
		f.create("t", definition(schema.Column{Name: "ts", Type: schema.Timestamp}), [][]any{{at}})
		r, err := f.try(Request{SQL: "SELECT count(*) FROM t WHERE " + c.where, Timezone: c.zone})
		require.NoError(t, err)
		require.Equal(t, []string{"1"}, r.rows, c)
	}
}
