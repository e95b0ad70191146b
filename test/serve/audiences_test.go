package serve

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAudiencesOverHTTP(t *testing.T) {
	s := newSite(t, "").start()
	admin, blog := s.key("admin"), s.key("read", "--app", "blog")
	s.track("1", "buy")
	s.await("", "SELECT id FROM events", `[["1"]]`)

	const buyers = `{"name":"buyers","table":"events","audience":{"event":"buy"}}`
	s.expect(403, s.read, "/api/audience/save", buyers)
	require.Contains(t, s.expect(200, admin, "/api/audience/save", buyers), `"estimate":1,`)
	require.Contains(t, s.expect(200, s.read, "/api/audience/list", ""), `"estimate":1,`)
	require.Contains(t, s.expect(200, blog, "/api/audience/list", ""), `"estimate":0,`)
	s.await("", "SELECT count(*) FROM audience('buyers')", `[[1]]`)
	s.await(blog, "SELECT count(*) FROM audience('buyers')", `[[0]]`)

	const saved = `{"table":"events","audience":{"saved":"buyers"}`
	require.Regexp(t, "^person_id\n.+\n$", s.expect(200, s.read, "/api/audience/members", saved+"}"))
	require.Equal(t, "person_id\n", s.expect(200, blog, "/api/audience/members", saved+"}"))
	answer := s.expect(200, s.read, "/api/audience", saved+`,"nodes":true,"by":"event","retention":"day","history":"week","explain":true,"budget_ms":9000}`)
	require.Regexp(t, `"nodes":\[{.*"breakdown":\[{"value":"buy".*"retention":\[{.*"history":\[{.*"explain":\["`, answer)
	require.Contains(t, s.expect(400, s.read, "/api/audience", `{"table":"events","audience":{"where":"EXISTS (FROM events)"}}`), "subquery")

	require.Contains(t, s.expect(200, admin, "/api/audience/verify", `{"expected":[{"name":"buyers","size":5}]}`), "far outside")
	s.expect(403, s.read, "/api/audience/delete", `{"name":"buyers"}`)
	s.expect(200, admin, "/api/audience/delete", `{"name":"buyers"}`)
	s.expect(400, s.read, "/api/audience", saved+"}")
}

func TestASizeStopsWhenItsClientLeaves(t *testing.T) {
	s := newSite(t, "query: {timeout: 1h, concurrency: 1}").start()
	s.track("1", "buy")
	s.await("", "SELECT id FROM events", `[["1"]]`)
	const endless = `{"table":"events","audience":{"where":"levenshtein(repeat(event, 2000000), repeat(id, 2000000)) > 0"}}`
	ctx, leave := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer leave()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url+"/api/audience", strings.NewReader(endless))
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+s.read)
	_, err = s.client.Do(request) //nolint:bodyclose // there is none
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.Contains(t, s.expect(200, s.read, "/api/audience", `{"table":"events","audience":{}}`), `"estimate":1,`)
}
