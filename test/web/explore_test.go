package web_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tarn/internal/sample"
)

// orders are 60 recent rows: 30 of DE, 20 of US and 10 of markup, each half on either platform.
func orders(country ...string) string {
	var lines strings.Builder
	for i := range 60 {
		own := append(country, []string{"DE", "DE", "DE", "US", "US", markup}[i/2%6])[0]
		row, _ := json.Marshal(map[string]any{
			"timestamp": time.Now().Add(-time.Duration(i+1) * time.Minute), "app": "shop", "country": own, "platform": []string{"web", "ios"}[i%2], "spend": 2, markup: markup,
		})
		fmt.Fprintf(&lines, "%s\n", row)
	}
	return lines.String()
}

func (b *tab) total(want string) {
	b.t.Helper()
	b.until(element("#panel-count .value") + "?.textContent == " + quote(want))
}

func (s *site) post(key, path, body string) (status int, answer json.RawMessage) {
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.URL+path, strings.NewReader(body))
	require.NoError(s.t, err)
	request.Header.Set("Authorization", "Bearer "+key)
	response, err := http.DefaultClient.Do(request)
	require.NoError(s.t, err)
	defer response.Body.Close()
	require.NoError(s.t, json.NewDecoder(response.Body).Decode(&answer))
	return response.StatusCode, answer
}

func TestExploreAndDashboards(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	tab := s.open(t, "/explore")
	tab.see("There is no data yet")
	s.load("orders", orders())
	tab.reload()
	tab.total("60")
	tab.see(markup)

	tab.click(`[id="country=US"]`)
	tab.total("20")
	assert.Equal(t, 3, tab.count("#list-country .bar-row"), "a list keeps its other values")
	assert.Equal(t, "10", tab.text(`[id="platform=ios"] .value`))
	tab.eval(element("#list-country .bar-row:nth-child(3)")+".focus()", nil)
	tab.press("\r")
	tab.total("30")
	tab.click(".view-invert")
	tab.see("is not")
	tab.reload()
	tab.total("30")
	assert.Equal(t, "US, "+markup, tab.text("#chip-country b"))
	tab.shot("explore")

	tab.click("#filter-menu summary")
	tab.fill("#filter-menu [name=column]", "platform")
	tab.fill("#filter-menu [name=value]", "io")
	tab.until(element("#suggestions") + `?.textContent == "ios15"`)
	tab.click("#suggestion-0")
	tab.total("15")
	tab.click("#measures-menu summary")
	tab.fill("[name=custom]", "sum(nothing)")
	tab.press("\r")
	tab.see("nothing")
	tab.fill("[name=custom]", "sum(spend)/count")
	tab.press("\r")
	tab.see("Total spend / orders")

	s.load("orders", orders("FR"))
	tab.total("45") // without a reload

	tab.click("#save-view")
	tab.fill("#save-dialog [name=title]", markup)
	tab.fill("#save-dialog [name=name]", "Sales")
	tab.press("\r")
	tab.until(element(".dashboard-tile .value") + `?.textContent == "45"`)
	tab.click("#dashboard-menu summary")
	tab.click("[data-open=rename-dashboard]")
	tab.fill("#rename-dashboard [name=name]", "Weekly")
	tab.press("\r")
	tab.see("Dashboards Weekly")
	assert.Zero(t, tab.count("#injected"))

	read := s.key("--role", "read")
	reader := s.openAs(t, read, strings.TrimPrefix(tab.url(), s.URL))
	reader.see("Dashboards Weekly")
	assert.Zero(t, reader.count("#dashboard-menu"))
	var status int
	reader.eval(`fetch(location.pathname + "/delete", {method: "POST"}).then((r) => r.ok ? 200 : r.status)`, &status)
	assert.Equal(t, http.StatusForbidden, status)
	status, answer := s.post(read, "/api/explore", `{"table":"orders","measures":["count"],"filters":["country=US"],"dimensions":["platform"]}`)
	assert.Equal(t, http.StatusOK, status)
	assert.Contains(t, string(answer), `{"value":"ios","amount":10}`)
	const save = `{"dashboard":"Weekly","title":"Countries","list":"country","view":{"table":"orders"}}`
	status, _ = s.post(read, "/api/dashboard/save", save)
	assert.Equal(t, http.StatusForbidden, status)
	status, answer = s.post(s.admin, "/api/dashboard/save", save)
	require.Equal(t, http.StatusOK, status, string(answer))

	tab.reload()
	tab.waitFor(`[id="country=FR"]`)
	tab.shot("dashboard")
	tab.click(".dashboard-tile:nth-child(2) summary")
	tab.click(".dashboard-tile:nth-child(2) [action*=advance] button")
	tab.until(element(".dashboard-tile h2") + `.textContent == "Countries"`)
	tab.click(".dashboard-tile summary")
	tab.click(".dashboard-tile [action*=delete] button")
	tab.until(`document.querySelectorAll(".dashboard-tile").length == 1`)
	tab.click("#dashboard-menu summary")
	tab.click("#dashboard-menu [action*=delete] button")
	tab.see("There are no dashboards yet")

	tab.navigate(s.URL + "/explore?table=orders&filter=country%3DXX")
	tab.click("#no-rows .primary")
	tab.total("120")
}

func TestADipLeadsToItsCause(t *testing.T) {
	t.Parallel()
	s, day := newSite(t), time.Date(2025, 3, 19, 0, 0, 0, 0, time.UTC)
	var rows strings.Builder
	exchange := sample.Exchange{Dip: sample.Span{From: day.Add(9 * time.Hour), To: day.Add(15 * time.Hour)}}
	require.NoError(t, exchange.Write(&rows, sample.Span{From: day.AddDate(0, 0, -22), To: day.AddDate(0, 0, 1)}))
	s.load("auctions", rows.String())
	s.tarn("apply", s.file("alerts.yaml", "alerts: {traffic: {table: auctions, filter: [country=DE], webhook: '"+s.URL+"/healthz'}}"))

	tab := s.open(t, "/explore")
	tab.see("Usual range")
	tab.click("#panel-count .chart-mark.dip")
	tab.see("Advertiser is " + sample.DipAdvertiser + " and Country is " + sample.DipCountry + ":")
	assert.Contains(t, tab.text("#alerts tbody"), "traffic")
	tab.shot("anomalies")
	tab.click(".anomalies-causes a")
	tab.waitFor("#explore #list-country .on")
	assert.Equal(t, sample.DipAdvertiser, tab.text("#chip-advertiser b"))
}
