package web_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// shoppers are users 1 to 60, who all searched 20 days ago. Every second bought 10 days ago for their number in dollars,
// every third shared 5 days ago, and every fifth is in NO. The last ten use the app "secret", and do one thing more.
func shoppers() string {
	var lines strings.Builder
	encoder := json.NewEncoder(&lines)
	for n := 1; n <= 60; n++ {
		did := func(event string, daysAgo int, key string, value any) {
			row := map[string]any{"timestamp": time.Now().AddDate(0, 0, -daysAgo), "user_id": fmt.Sprint("u", n), "app_id": "shop", "event": event, "country": "US", key: value}
			if n%5 == 0 {
				row["country"] = "NO"
			}
			if n > 50 {
				row["app_id"] = "secret"
			}
			_ = encoder.Encode(row)
		}
		did("search", 20, "traits_plan", []string{"free", "pro"}[n/41])
		if n%2 == 0 {
			did("purchase", 10, "revenue", n)
		}
		if n%3 == 0 {
			did("share", 5, "network", "mail")
		}
		if n > 50 {
			did("secret_launch", 5, "network", "secret_net")
		}
	}
	_ = encoder.Encode(map[string]any{"timestamp": time.Now().AddDate(0, 0, -20), "user_id": "=1+1", "app_id": "shop", "event": markup, "network": markup, markup: markup})
	return lines.String()
}

// size waits for the audience's settled size, and checks it.
func (b *tab) size(want int) {
	b.t.Helper()
	b.until(`[...document.querySelectorAll(".aud-number")].find(e => e.checkVisibility())?.innerText == ` + quote(strconv.Itoa(want)))
}

// blockSize waits for the size beside a block.
func (b *tab) blockSize(id, want int) {
	b.t.Helper()
	b.until(fmt.Sprintf(`%s?.innerText == "%d"`, element(fmt.Sprintf(`[data-size="%d"] b`, id)), want))
}

// choose opens a menu of the builder, and presses one of its buttons.
func (b *tab) choose(menu, button string) {
	b.t.Helper()
	b.until("true")
	b.press(kb.Escape) // suggestions may lie over it
	b.click("#" + menu + " > summary")
	b.click(`button[value="` + button + `"]`)
}

func (b *tab) enter(name, text string) {
	b.t.Helper()
	b.fill(`[name="`+name+`"]`, text)
	b.press(kb.Enter)
}

func builderOf(definition string, more ...string) string {
	return "/audiences/edit?table=events&definition=" + url.QueryEscape(definition) + strings.Join(more, "")
}

func TestAudiences(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	t.Run("an empty lake says what to do", func(t *testing.T) {
		s.open(t, "/audiences").see("No table has users yet")
	})
	s.load("events", shoppers())
	t.Run("build, save and delete", func(t *testing.T) { buildAnAudience(t, s) })
	s.tarn("audience", "save", "buyers", "events", "{event: purchase}")
	s.tarn("audience", "save", "secret-users", "events", "{app: secret}")
	t.Run("sequences, traits and saved audiences", func(t *testing.T) { buildASequence(t, s) })
	t.Run("insights", func(t *testing.T) { lookAtAnAudience(t, s) })
	t.Run("markup", func(t *testing.T) { keepMarkupAsText(t, s) })
	t.Run("a key for one app", func(t *testing.T) { keepToOneApp(t, s) })
}

func buildAnAudience(t *testing.T, s *site) {
	tab := s.open(t, "/audiences")
	tab.see("No saved audiences yet")
	tab.click("#new-audience")
	tab.size(61)

	tab.fill(`[name="2.add"]`, "PUR")
	tab.until(element("#suggestions") + `?.textContent == "purchase30"`)
	tab.press(kb.ArrowDown + kb.Enter)
	tab.size(30)
	assert.Empty(t, tab.text(`[name="2.add"]`))

	tab.choose("filters-2", "filter:2:amount")
	tab.until(`document.activeElement.name == "3.column"`)
	tab.fill(`[name="3.column"]`, "revenue")
	tab.see("Not applied yet")
	tab.enter("3.number", "20")
	tab.size(20)

	tab.choose("include-1", "include:1:event")
	tab.until(`document.activeElement.name == "4.add"`)
	tab.press("share" + kb.Enter)
	tab.size(7)
	tab.blockSize(2, 20)
	tab.blockSize(4, 20)
	tab.click(`[name="1.match"][value=any]`)
	tab.size(33)
	tab.back()
	tab.size(7)
	tab.waitFor(`[name="1.match"][value=all]:checked`)

	tab.choose("exclude-1", "exclude:1:event")
	tab.waitFor("#suggestions")
	tab.choose("filters-5", "filter:5:attr")
	tab.fill(`[name="6.column"]`, "country")
	tab.enter("6.add", "NO")
	tab.size(5)
	tab.blockSize(-1, 7)
	tab.blockSize(5, 12)
	tab.shot("audience-builder")
	assert.Equal(t, "user_id\nu24\nu36\nu42\nu48\nu54\n", tab.download("#export"))

	tab.click("#tab-yaml")
	assert.Contains(t, s.tarn("audience", "size", "events", tab.text("#yaml")), `"estimate":5,`)
	tab.reload()
	tab.size(5)
	tab.waitFor("#yaml")

	tab.click("#save")
	tab.enter("as", "Keen buyers")
	tab.see("Saved as keen-buyers.")
	assert.Contains(t, s.tarn("audience", "size", "events", "{saved: keen-buyers}"), `"estimate":5,`)
	tab.choose("menu-5", "remove:5")
	tab.see("Unsaved changes")
	tab.size(7)

	tab.click(".crumb")
	tab.see("Users who did purchase where revenue is above 20 and did share, except those who did anything where country is NO")
	tab.shot("audience-list")
	tab.click("#saved-keen-buyers a")
	tab.size(5)
	tab.click("#more")
	tab.click("#delete")
	tab.see("No saved audiences yet")
}

func buildASequence(t *testing.T, s *site) {
	tab := s.open(t, "/audiences/edit?table=events")
	tab.choose("include-1", "include:1:sequence")
	tab.enter("4.add", "share")
	tab.enter("5.add", "search")
	tab.size(0)
	tab.choose("menu-5", "up:5")
	tab.size(20)
	tab.enter("3.within", "14")
	tab.size(0)
	tab.enter("3.within", "16")
	tab.size(20)
	tab.choose("filters-3", "filter:3:trait")
	tab.fill(`[name="6.column"]`, "plan")
	tab.enter("6.add", "pro")
	tab.size(7)
	tab.choose("exclude-1", "exclude:1:saved")
	tab.fill(`[name="7.name"]`, "buyers")
	tab.size(3)
	tab.blockSize(7, 30)
	tab.shot("audience-sequence")

	tab.choose("filters-2", "filter:2:where")
	tab.enter("8.sql", "revenu > 1")
	assert.Regexp(t, `^.{0,20}revenu`, tab.text(".aud-size .notice"))
	tab.click(`button[value="remove:8"]`)
	tab.size(3)

	tab.click("#save")
	tab.enter("as", "buyers")
	tab.see("There is an audience called buyers.")
}

func lookAtAnAudience(t *testing.T, s *site) {
	tab := s.open(t, builderOf("except: [{event: purchase}, {event: share}]"))
	rows := func(selector string) []string { return strings.Fields(tab.text(selector)) }
	assert.Equal(t, strings.Fields("A only in the audience 20 B only 10 A B 10"), rows(".aud-overlap .bar-list"))

	tab.click("#tab-breakdown")
	tab.fill("select[name=by]", "country")
	assert.Equal(t, strings.Fields("US 16 80% NO 4 20%"), rows(".aud-breakdown"))
	tab.fill("select[name=by]", "week")
	tab.waitFor("#insight-breakdown figure")

	tab.click("#tab-history")
	tab.waitFor("#insight-history figure")
	tab.shot("audience-history")

	tab.navigate(builderOf("{event: search}", "&tab=retention&every=day"))
	grid := rows(".aud-retention tbody")
	assert.Equal(t, []string{"60", "0%", "50%", "43%"}, []string{grid[1], grid[2], grid[11], grid[16]})
	tab.shot("audience-retention")

	tab.click("#tab-yaml")
	tab.fill("#yaml", "{event: share, lats: 7d}")
	tab.click("#apply-yaml")
	tab.see(`line 1, column 16`)
	tab.fill("#yaml", "{event: [purchase, share], last: 7d}")
	tab.click("#apply-yaml")
	tab.size(20)
	assert.Equal(t, "7", tab.text(`[name="2.last"]`))

	tab.navigate("/audiences/edit?table=events&d=cut")
	tab.see("damaged or cut short")
}

func keepMarkupAsText(t *testing.T, s *site) {
	tab := s.open(t, "/audiences/edit?table=events&tab=breakdown&by=network")
	tab.fill(`[name="2.add"]`, "onerror")
	tab.until(element("#suggestions") + `?.firstChild.firstChild.textContent == ` + quote(markup))
	tab.click("#suggestions [role=option]")
	tab.size(1)
	assert.Equal(t, markup, tab.text(".aud-values .chip .truncate"))
	assert.Equal(t, markup, tab.text(".aud-breakdown .name"))
	assert.Equal(t, "user_id\n'=1+1\n", tab.download("#export"))
	assert.Equal(t, "user_id\n=1+1\n", tab.download("#export-raw"))
	tab.shot("audience-markup")

	quoted := quote(markup)
	definition := fmt.Sprintf("union: [{attrs: {%s: %[1]s}}, {app: %[1]s}]", quoted)
	s.tarn("audience", "save", "marked", "events", definition)
	for _, path := range []string{builderOf(definition), builderOf(definition, "&tab=yaml"), builderOf("{where: " + quoted + "}"), "/audiences"} {
		tab.navigate(path)
		tab.until("document.querySelector('main').innerHTML.includes('&lt;b id=injected&gt;')")
		require.Zero(t, tab.count("#injected"), path)
	}
}

func keepToOneApp(t *testing.T, s *site) {
	tab := s.openAs(t, s.key("--role", "read", "--app", "shop"), "/audiences")
	assert.Contains(t, tab.text("#saved-buyers"), "25 users")
	assert.NotContains(t, tab.text("main"), "secret")
	tab.navigate("/audiences/edit?name=secret-users")
	tab.see("There is no saved audience called secret-users.")

	tab.navigate(builderOf("{saved: buyers}"))
	tab.size(25)
	assert.Zero(t, tab.count("#save"))
	fetch := func(path, method string) (answer string) {
		tab.eval(fmt.Sprintf(`fetch(%q, {method: %q}).then(async r => r.status + " " + await r.text())`, path, method), &answer)
		return answer
	}
	assert.NotContains(t, fetch(tab.url(), "GET"), "secret")
	for column, shown := range map[string]string{"event": "share", "app_id": "shop", "network": "mail"} {
		answer := fetch("/audiences/values?table=events&column="+column, "GET")
		assert.Contains(t, answer, shown)
		assert.NotContains(t, answer, "secret")
	}
	before := s.tarn("audience", "list")
	assert.Regexp(t, "^403 ", fetch("/audiences/delete?name=buyers", "POST"))
	assert.Regexp(t, "^403 ", fetch("/audiences/save?name=buyers&definition={}", "POST"))
	assert.JSONEq(t, before, s.tarn("audience", "list"))
}
