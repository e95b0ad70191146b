package rollups

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"tarn/internal/query"
)

// dice make queries. In their parts, @ stands for the table's qualifier.
type dice struct {
	*rand.Rand
	// added is set once the table has the column of that name.
	added bool
}

func (d dice) of(choices ...string) string { return choices[d.IntN(len(choices))] }

func (d dice) some(most int, one func() string) (list []string) {
	for range d.IntN(most + 1) {
		list = append(list, one())
	}
	return slices.Compact(slices.Sorted(slices.Values(list)))
}

var zones = []string{"", "", "", "Asia/Kolkata", "America/Sao_Paulo", "America/New_York", "America/Havana", "Asia/Kathmandu", "America/St_Johns"}

func (d dice) key() string {
	if d.IntN(3) == 0 {
		return d.of("@ts::DATE", "date_trunc('day', @ts)", "date_trunc('hour', @ts)", "date_trunc('week', @ts)", "date_trunc('month', @ts)",
			"hour(@ts)", "year(@ts)", "extract(dow FROM @ts)", "dayname(@ts)", "strftime(@ts, '%Y-%m-%d %H')", "strftime(@ts, '%Y-%m')",
			"date_trunc('day', @ts::TIMESTAMP)", "(@ts AT TIME ZONE 'Asia/Kolkata')::DATE", "hour(timezone('America/Sao_Paulo', @ts))",
			"time_bucket(INTERVAL 6 HOUR, @ts)", "time_bucket(INTERVAL '1 day', @ts)", "time_bucket(INTERVAL '30 minutes', @ts::TIMESTAMP)",
			"@ts >= "+d.instant())
	}
	if d.added && d.IntN(8) == 0 {
		return "@added"
	}
	return d.of("@app", "@country", "@country", "@tier", "@won", "upper(@country)", "coalesce(@tier, 9) % 2", "@country || '-' || @app",
		"CASE WHEN @won THEN 'y' ELSE @country END", "@price > 0", "@note IS NULL")
}

func (d dice) instant() string {
	step := []time.Duration{24 * time.Hour, 24 * time.Hour, time.Hour, 15 * time.Minute, time.Second}[d.IntN(5)]
	t := firstDay.Add(time.Duration(d.Int64N(int64((days+1)*24*time.Hour/step))) * step)
	return fmt.Sprintf(d.of("'%s'", "'%s'", "'%s+00'", "TIMESTAMP '%s'", "TIMESTAMPTZ '%s' - INTERVAL 1 DAY"), t.Format(time.DateTime))
}

func (d dice) test() string {
	switch d.IntN(10) {
	case 0, 1:
		return "@ts " + d.of("<", "<=", ">", ">=", ">=") + " " + d.instant()
	case 2:
		return d.of("@ts BETWEEN "+d.instant()+" AND "+d.instant(), d.instant()+" > @ts", "@ts::DATE = '2018-11-04'", "hour(@ts) < 3")
	case 3:
		return d.of("NOT ("+d.test()+")", "("+d.test()+" OR "+d.test()+")")
	}
	return d.of("@app = 'shop'", "@country IN ('DE', 'in')", "@country LIKE '%E'", "@won", "@tier <> 0", "@tier BETWEEN 0 AND 1", "@price > 0",
		"0 >= @price", "@price IS NULL", "@note IS NOT NULL", "@country = 'nowhere'", "@won IS NOT TRUE", "@country IN (SELECT country FROM rates WHERE rate > 1)",
		"EXISTS (FROM rates r2 WHERE r2.country = lower(@app) OR r2.rate = @tier)")
}

// exact gives an aggregate whose value does not depend on the order of rows.
func (d dice) exact() string {
	call := d.of("count(*)", "count(*)", "count(1)", "count(@price)", "count(@note)", "count(@country)", "sum(@price)", "sum(@units)", "sum(@tier)",
		"min(@price)", "max(@units)", "sum(@units * @price)", "sum(@price * 2)", "sum(coalesce(@units, 0))", "sum(1)", "sum(@won)", "sum(@won::INT)",
		"count(DISTINCT @country)", "count(DISTINCT @ts::DATE)", "count_if(@won)", "sum(CASE WHEN "+d.test()+" THEN 1 ELSE 0 END)",
		"sum(CASE WHEN "+d.test()+" THEN @price END)", "count(CASE WHEN @won THEN @units ELSE 1 END)", "max(if(@won, @price, 0))", "sum(@units * 0.5)",
		"sum(@units::DOUBLE / 4)", "sum(@won::INT * @price)", "max(@units * 3)", "sum(length(@country))", "sum(DISTINCT @tier)")
	if d.IntN(4) == 0 {
		call += " FILTER (WHERE " + d.test() + ")"
	}
	return call
}

func (d dice) aggregate() string {
	switch d.IntN(12) {
	case 0, 1:
		return d.of("sum(@ratio)", "avg(@ratio)", "max(@ratio)", "min(@ratio)", "avg(@price)", "avg(@units)", "avg(@tier)", "avg(@won::INT)", "sum(@huge)",
			"avg(@huge) / 1e19", "min(@ts)", "max(@ts)", "max(@note)", "min(@country)", "bool_or(@won)", "approx_count_distinct(@country)",
			"avg(coalesce(@price, 0))", "avg(@units * 1.5) FILTER (WHERE @won)", "avg(CASE WHEN @won THEN @units ELSE 0.25 END)")
	case 2:
		return fmt.Sprintf(d.of("%s / nullif(%s, 0)", "%s + %s", "coalesce(%s, %s)", "[%s, %s]"), d.exact(), d.exact())
	case 3:
		return fmt.Sprintf(d.of("sum(%s) OVER ()", "rank() OVER (ORDER BY %s)", "round(%s, 1)", "%s > 20"), d.exact())
	case 4:
		if d.IntN(6) == 0 { // none of these can be had from the rollups
			return d.of("median(@units)", "count(DISTINCT @ts)", "max(epoch_us(@ts) % 1000)", "count(DISTINCT @note)")
		}
	}
	return d.exact()
}

// grouped is a SELECT whose keys come first, and how many it has.
func (d dice) grouped(from string, moreKeys, moreAggregates []string) (text string, keys int) {
	groups := append(d.some(2, d.key), moreKeys...)
	var list, names, ordinals []string
	for i, key := range groups {
		names, ordinals = append(names, fmt.Sprint("k", i)), append(ordinals, fmt.Sprint(i+1))
		list = append(list, key+" AS "+names[i])
	}
	for i, aggregate := range append(append(d.some(3, d.aggregate), moreAggregates...), d.exact()) {
		list = append(list, aggregate+d.of("", "", fmt.Sprint(" AS v", i)))
	}
	text = "SELECT " + strings.Join(list, ", ") + " FROM " + from
	if tests := d.some(2, d.test); tests != nil {
		text += " WHERE " + strings.Join(tests, " AND ")
	}
	if groups != nil {
		by := d.of("ALL", strings.Join(groups, ", "), strings.Join(names, ", "), strings.Join(ordinals, ", "))
		if by == "ALL" && strings.Contains(text, " OVER ") {
			by = strings.Join(names, ", ")
		}
		text += " GROUP BY " + by
	}
	if d.IntN(5) == 0 {
		text += " HAVING " + d.exact() + d.of(" > 1", " < 30", " IS NOT NULL")
	}
	return text, len(groups)
}

func ordinals(count int) string {
	list := []string{"1"}
	for i := 2; i <= count; i++ {
		list = append(list, fmt.Sprint(i))
	}
	return strings.Join(list, ", ")
}

// layered aggregates what CTEs and subqueries pass on.
func (d dice) layered() string {
	layer := func(from string) string {
		items := d.of("*", "*, @tier + 1 AS next", "ts, app, upper(@country) AS country, tier, won, price, ratio, units, huge, note",
			"ts, app, country, tier, won, ratio AS huge, price AS ratio, price, units, note")
		if d.added && items[0] != '*' {
			items += ", added"
		}
		return strings.ReplaceAll("SELECT "+items+" FROM "+from+" i"+d.of("", " WHERE "+d.test(), " WHERE "+d.test()), "@", "i.")
	}
	with := "WITH picked AS (" + layer(d.of("events", "events", "("+layer("events")+")")) + ") "
	text, keys := d.grouped(d.of("picked e", "picked e", "("+layer("picked")+") e", "rates r LEFT JOIN picked e ON e.country = r.country"), nil, nil)
	return with + strings.ReplaceAll(text, "@", "e.") + " ORDER BY " + ordinals(keys)
}

func (d dice) sql() string {
	qualified := func(text, qualifier string) string { return strings.ReplaceAll(text, "@", qualifier) }
	text, keys := d.grouped("events", nil, nil)
	switch d.IntN(17) {
	case 14, 15, 16:
		return d.layered()
	case 0, 1, 2:
		from := d.of("events e JOIN rates r ON e.country = r.country", "events e LEFT JOIN rates r USING (country)", "events e, rates r",
			"rates r LEFT JOIN events e ON e.country = r.country AND "+d.test(), "events e FULL JOIN rates r ON r.country = e.country")
		text, keys = d.grouped(from, d.some(1, func() string { return "r.region" }), d.some(2, func() string {
			return d.of("sum(@price * rate)", "sum(r.rate)", "count(region)", "avg(@units * r.rate)", "max(rate)", "count(DISTINCT region)")
		}))
		return qualified(text, "e.") + " ORDER BY " + ordinals(keys)
	case 3:
		return "WITH totals AS (" + qualified(text, "") + ") SELECT *, (SELECT count(*) FROM totals) FROM totals ORDER BY " + ordinals(keys)
	case 4:
		if keys > 0 {
			return "FROM (" + qualified(text, "events.") + ") WHERE k0 IS NOT NULL ORDER BY " + ordinals(keys)
		}
	case 5:
		return qualified(fmt.Sprintf("SELECT country, region, (SELECT %s FROM events e WHERE e.country = r.country AND %s) FROM rates r ORDER BY 1, 2", d.exact(), d.test()), "e.")
	case 6:
		return qualified(fmt.Sprintf("SELECT %s, %s / (SELECT %[2]s FROM events WHERE %s) FROM events GROUP BY 1 ORDER BY 1", d.key(), d.exact(), d.test()), "")
	case 7:
		return qualified(d.of(fmt.Sprintf("SELECT DISTINCT %s, %s FROM events WHERE %s ORDER BY ALL", d.key(), d.key(), d.test()),
			fmt.Sprintf("SELECT app, tier, grouping(app, tier), %s FROM events GROUP BY CUBE (app, tier) ORDER BY 1, 2, 3", d.aggregate()),
			fmt.Sprintf("SELECT 1, %s FROM events WHERE %s UNION ALL SELECT 2, %s FROM events ORDER BY 1", d.exact(), d.test(), d.exact())), "")
	case 8, 9:
		if keys > 0 {
			return qualified(text+" ORDER BY "+d.exact()+d.of(" DESC", "", " NULLS FIRST"), "") + ", " + ordinals(keys) + d.of(" LIMIT 3", " LIMIT 5 OFFSET 2")
		}
	}
	return qualified(text, d.of("", "", "events.")) + " ORDER BY " + ordinals(keys)
}

func (d dice) request() query.Request {
	request := query.Request{SQL: d.sql(), Timezone: d.of(zones...)}
	if d.IntN(6) == 0 && !strings.Contains(request.SQL, "rates") {
		request.Scope = &query.Scope{App: "game"}
	}
	return request
}
