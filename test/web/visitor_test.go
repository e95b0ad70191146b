package web_test

import (
	"html"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A visitor has cookies, runs no script and follows no redirect.
type visitor struct {
	t      *testing.T
	url    string
	client *http.Client
}

type answer struct {
	Status int
	Header http.Header
	Body   string
}

// visitor signs in, unless the key is empty.
func (s *site) visitor(t *testing.T, key string) *visitor {
	t.Helper()
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	v := &visitor{t, s.URL, &http.Client{Jar: jar, Timeout: patience, CheckRedirect: stay}}
	if key != "" {
		require.Equal(t, http.StatusSeeOther, v.post("/sign-in", url.Values{"key": {key}}).Status)
	}
	return v
}

// send takes headers as names and values.
func (v *visitor) send(method, path, body string, headers ...string) answer {
	v.t.Helper()
	request, err := http.NewRequestWithContext(v.t.Context(), method, v.url+path, strings.NewReader(body))
	require.NoError(v.t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := v.client.Do(request)
	require.NoError(v.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(v.t, err)
	return answer{response.StatusCode, response.Header, string(text)}
}

func (v *visitor) get(path string, headers ...string) answer {
	v.t.Helper()
	return v.send(http.MethodGet, path, "", headers...)
}

func (v *visitor) post(path string, form url.Values, headers ...string) answer {
	v.t.Helper()
	return v.send(http.MethodPost, path, form.Encode(), headers...)
}

var addresses = regexp.MustCompile(`(?:href|data-load|data-suggest|data-tail)="(/[^"]*)"`)

// crawl follows links and parts, breadth first, and returns the answers by address. Of each path it takes a few addresses
// with different parameters.
func (v *visitor) crawl(queue ...string) map[string]answer {
	v.t.Helper()
	answers, kinds, perPath := map[string]answer{}, map[string]bool{}, map[string]int{}
	for starts := len(queue); len(queue) > 0; queue, starts = queue[1:], starts-1 {
		address, err := url.Parse(queue[0])
		require.NoError(v.t, err)
		kind := address.Path + "?" + strings.Join(slices.Sorted(maps.Keys(address.Query())), "&")
		if starts <= 0 && (kinds[kind] || perPath[address.Path] >= 3 || strings.HasPrefix(kind, "/static/")) {
			continue
		}
		kinds[kind] = true
		perPath[address.Path]++
		a := v.get(queue[0])
		if answers[queue[0]] = a; a.Status == http.StatusSeeOther {
			queue = append(queue, a.Header.Get("Location"))
		}
		for _, match := range addresses.FindAllStringSubmatch(a.Body, -1) {
			queue = append(queue, html.UnescapeString(match[1]))
		}
	}
	return answers
}
