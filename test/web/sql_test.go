package web_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
)

// threeDays has ten rows on the first day, twenty on the second and thirty on the third, and three lines that are set aside.
func threeDays() string {
	var lines strings.Builder
	for day := 1; day <= 3; day++ {
		for i := range 10 * day {
			event := []string{"buy", "buy", "buy", markup, "=1+1"}[i%5]
			fmt.Fprintf(&lines, `{"time":"2025-03-0%dT%02d:00:00Z","user_id":"u%d","event":%s,"order":%d}`+"\n", day, i%24, i, quote(event), i)
		}
	}
	return lines.String() + markup + "\n" + `{"time":"soon","user_id":"late"}` + "\n" + `{"time":"soon","user_id":"later"}` + "\n"
}

func (b *tab) query(sql string) {
	b.t.Helper()
	b.fill("[name=q]", sql)
	b.press(kb.Enter, kb.ModifierCtrl)
}

func TestSQLAndTables(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.load("orders", threeDays())
	tab := s.open(t, "/sql")
	tab.shot("sql-start")

	// The schema writes names, in quotes where they need them.
	tab.fill("[name=q]", "SELECT max(")
	tab.click(`[data-insert='"order"']`)
	tab.press(") FROM")
	tab.click(`[data-insert=orders]`)
	assert.Equal(t, `SELECT max("order") FROM orders`, tab.text("[name=q]"))
	tab.click("#run")
	assert.Equal(t, "29", tab.text("#result tbody td"))

	const byEvent = "SELECT event, count(*) AS n FROM orders GROUP BY 1 ORDER BY 2 DESC, 1"
	tab.query(byEvent)
	tab.see(markup)
	tab.shot("sql-table")
	assert.Contains(t, tab.download("#download-csv"), "'=1+1,12")
	assert.Contains(t, tab.download("#download-jsonl"), `{"event":"=1+1","n":12}`)
	tab.click("#view-chart")
	tab.hover(".chart-plot")
	assert.Contains(t, tab.text(".chart-tip"), markup)
	tab.shot("sql-bars")

	tab.query("SELECT time::DATE AS day, count(*) AS n FROM orders WHERE time >= '2025-03-02' GROUP BY 1")
	tab.see("2 rows")
	tab.eval(element(".chart-plot")+".focus()", nil)
	assert.Regexp(t, `Mar 3, 2025\s+n\s+30`, tab.text(".chart-tip"))
	tab.press(kb.ArrowLeft)
	assert.Regexp(t, `Mar 2, 2025\s+n\s+20`, tab.text(".chart-tip"))
	tab.click("#view-explain")
	tab.see("2 of 3 files read")
	tab.shot("sql-explanation")

	// The history and a reload restore the text and the view.
	tab.back()
	tab.back()
	tab.waitFor(".chart .column")
	assert.Equal(t, byEvent, tab.text("[name=q]"))
	tab.reload()
	tab.waitFor(".chart .column")

	// Text that has not been run survives a change of view.
	tab.fill("[name=q]", "SELECT nothing FROM orders")
	tab.click("#view-table")
	tab.see("3 rows")
	tab.click("#run")
	assert.Contains(t, tab.text("#result [role=alert]"), "nothing")
	tab.shot("sql-error")

	// A later query cancels an earlier one.
	tab.query("SELECT count(*) FROM range(10000000000000) WHERE hash(range) = 1")
	run(tab, chromedp.WaitReady(chromedp.CSS("#result[aria-busy=true]")))
	tab.eval(element("[name=q]")+`.value = "FROM range(5000000)"`, nil)
	tab.press(kb.Enter, kb.ModifierCtrl)
	tab.see("The first 1,000 of over")

	tab.query("SELECT length('" + strings.Repeat("é", 9000) + "') AS n")
	tab.see("1 row")
	tab.reload()
	assert.Equal(t, "9000", tab.text("#result tbody td"))
	tab.click("#view-chart")
	tab.see("There is nothing to draw")
	var copied string
	tab.eval(element("#view-table")+".href", &copied)
	tab.navigate("/tables")
	tab.navigate(copied)
	assert.Equal(t, "9000", tab.text("#result tbody td"))

	t.Run("tables", func(t *testing.T) { lookAtTables(t, s) })
}

func lookAtTables(t *testing.T, s *site) {
	s.tarn("rollup", "create", "orders", "--by", "event")
	s.tarn("sql", "SELECT event, count(*) FROM orders GROUP BY event")
	tab := s.open(t, "/tables")
	assert.Regexp(t, `(?s)orders\s+60\s.*2025-03-01\s+2025-03-03\s+3 rows`, tab.text("tbody"))
	tab.shot("tables")
	tab.click("tbody a")
	assert.Regexp(t, `buy\s+60%`, tab.text("#profile"))
	tab.see(markup)
	tab.shot("table-columns")

	tab.click(`a[href$="/layout"]`)
	tab.click(`a[href$="show=rows"]`)
	tab.see("Rows per day")
	tab.hover(".chart-plot")
	assert.Regexp(t, `2025-03-02\s+Rows\s+20`, tab.text(".chart-tip"))
	tab.shot("table-layout")

	tab.click(`a[href$="/rejects"]`)
	tab.see(markup)
	assert.Equal(t, 3, tab.count("#rejects tbody tr"))
	tab.shot("table-rejects")
	tab.click("#reasons a")
	tab.see("2 examples")

	tab.click(`a[href$="/rollups"]`)
	assert.Equal(t, "1", tab.text("tbody b"), "hits")
	tab.shot("table-rollups")
	tab.click("tbody button")
	tab.see("The rollup is dropped.")
	assert.NotContains(t, tab.text("main"), "On request")

	s.load("mixed", `{"time":"2025-03-01T00:00:00Z","n":1}`)
	s.tarn("apply", s.file("mixed.yaml", "tables: {mixed: {time: time, columns: {n: long}}}"))
	s.load("mixed", `{"time":"2025-03-01T00:00:00Z","n":"many"}`)
	tab.navigate("/tables/mixed/doctor")
	tab.see("Type conflicts")
	tab.shot("table-doctor")
	tab.navigate("/sql?" + url.Values{"q": {"SELECT date_trunc('day', time), event, count(*) FROM orders GROUP BY ALL"}, "view": {"chart"}}.Encode())
	assert.Contains(t, tab.text("figcaption"), markup)
	tab.shot("sql-lines")
	tab.query("SELECT user_id, count(*) FROM orders GROUP BY 1 ORDER BY 2 DESC, 1")
	assert.Equal(t, 30, tab.count("#result .bar-row"))
	tab.shot("sql-ranking")
}
