package web_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tarn/internal/app"
	"tarn/internal/web"
)

func TestSigningInToAnEmptyLake(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var keys []struct{ ID string }
	require.NoError(t, json.Unmarshal([]byte(s.tarn("key", "list")), &keys))
	a, err := app.Open(t.Context(), s.dir+"/tarn-data")
	require.NoError(t, err)
	code, err := a.SignInCode(t.Context(), keys[0].ID)
	require.NoError(t, err)
	require.NoError(t, a.Close())

	tab := newTab(t)
	tab.navigate(web.SignInLink(s.URL, code))
	tab.waitFor(".shell")
	assert.NotContains(t, tab.url(), code)
	var cookies string
	tab.eval("document.cookie", &cookies)
	assert.Empty(t, cookies)
	assert.Contains(t, s.visitor(t, "").post("/sign-in", url.Values{"code": {code}}).Body, "This link has been used")

	for address, a := range s.visitor(t, s.admin).crawl("/") {
		assert.Less(t, a.Status, http.StatusBadRequest, address)
	}
	for _, path := range []string{"/sql", "/tables"} {
		tab.click(`.sidebar a[href="` + path + `"]`)
		tab.see("tarn load")
	}
	tab.shot("empty-lake")
	tab.navigate("/tables/nothing")
	tab.see("Not found")
	tab.shot("error")

	tab.click(".account summary")
	tab.click("[data-set-theme=dark]")
	tab.reload()
	tab.until(`getComputedStyle(document.documentElement).colorScheme == "dark"`)
	tab.eval(element(".account summary")+".focus()", nil)
	tab.press(kb.Enter + kb.ArrowDown + kb.ArrowDown + kb.ArrowDown + kb.Enter + kb.ArrowDown + kb.Enter)
	tab.waitFor("#sign-in")
	tab.shot("sign-in")

	// An address too long for a request still leads back to its view.
	long := "SELECT length('" + strings.Repeat("x", 12345) + "') AS n"
	tab.navigate("/sql#?q=" + url.QueryEscape(long))
	tab.fill("[name=key]", "wrong")
	tab.press(kb.Enter)
	tab.see("unknown or revoked")
	tab.fill("[name=key]", s.admin)
	tab.press(kb.Enter)
	assert.Equal(t, "12345", tab.text("#result tbody td"))
}
