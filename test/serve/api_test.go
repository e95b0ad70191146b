package serve

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryRouteOfTheAPINeedsAReadKey(t *testing.T) {
	s := newSite(t, "").start()
	paths := decode[struct{ Paths map[string]map[string]any }](t, s.expect(200, s.read, "/api/openapi.json", "")).Paths
	require.Contains(t, paths, "/api/sql")
	paths["/metrics"], paths["/api/openapi.json"] = nil, nil
	for path, methods := range paths {
		body := ""
		if methods["post"] != nil {
			body = "{}"
		}
		s.expect(401, "", path, body)
		s.expect(401, "wrong", path, body)
		s.expect(403, s.write, path, body)
	}

	brief := decode[key](t, s.tarn("key", "create", "--role", "read"))
	s.expect(200, brief.Key, "/api/status", "")
	require.NotContains(t, s.tarn("key", "list"), brief.Key)
	s.tarn("key", "revoke", brief.ID)
	s.eventually(func(c *assert.CollectT) {
		status, _ := s.call(brief.Key, "/api/status", "")
		require.Equal(c, 401, status)
	})
}

func TestAKeySeesOnlyItsScope(t *testing.T) {
	const streamStart = "from=0::0"
	s := newSite(t, "").start()
	s.track("1", "buy")
	s.expect(200, s.key("write", "--app", "blog"), "/v1/track", message("2", "secret"))
	s.expect(200, s.key("write", "--table", "other"), "/v1/track", message("3", "buy"))
	s.await("", "SELECT count(*) FROM events, other", "[[2]]")

	shop, other := s.key("read", "--app", "shop"), s.key("read", "--table", "other")
	s.await(shop, "SELECT id FROM events", `[["1"]]`)
	require.Contains(t, s.expect(200, shop, "/api/audience", `{"table":"events","audience":{"union":[{},{"event":"secret"}]}}`), `"estimate":1,`)
	require.NotContains(t, s.expect(200, shop, "/api/audience", `{"table":"events","audience":{"event":"secrets"}}`), "did you mean")
	s.expect(403, shop, "/api/audience", `{"table":"events","audience":{"app":"blog"}}`)
	for _, path := range []string{"/api/tables", "/api/tables/events", "/api/status", "/metrics", "/api/tail?app=blog"} {
		s.expect(403, shop, path, "")
	}
	require.Equal(t, []string{"1"}, ids(s.tail(shop, streamStart)))

	s.expect(403, other, "/api/sql", sql("FROM events"))
	s.expect(403, other, "/api/audience", `{"table":"events","audience":{}}`)
	require.NotContains(t, s.expect(200, other, "/api/tables", ""), "events")
	for _, path := range []string{"/api/tables/events", "/api/status", "/metrics", "/api/tail?table=events"} {
		s.expect(403, other, path, "")
	}
	require.Equal(t, []string{"3"}, ids(s.tail(other, streamStart)))

	s.expect(403, s.read, "/api/tail?rejects=true", "")
	s.expect(403, s.read, "/api/sql", sql("FROM read_text('tarn.yaml')"))
	require.Error(t, s.command("key", "create", "--role", "admin", "--app", "shop").Run())
}

func TestBadRequestsSayWhy(t *testing.T) {
	s := newSite(t, "").start()
	s.expect(400, s.read, "/api/sql", `{"sql":`)
	require.Contains(t, s.expect(400, s.read, "/api/sql", `{"sql":"SELECT 1","timezon":"UTC"}`), "timezon")
	s.expect(400, s.read, "/api/sql", sql("SELEC 1"))
	s.expect(400, s.read, "/api/sql", sql("WITH x AS (COPY (SELECT 1) TO 'x.csv') SELECT 1"))
	require.NotContains(t, s.expect(404, s.read, "/api/sql", sql("FROM nothing")), s.dir)
	s.expect(404, s.read, "/api/audience", `{"table":"nothing","audience":{}}`)
	s.expect(400, s.read, "/api/audience", `{"table":"nothing","audience":{"evnt":"a"}}`)
	s.expect(400, s.read, "/api/tail?from=0:zz:0", "")
	s.expect(400, s.read, "/api/tail?evnt=a", "")
	s.expect(404, s.read, "/api/nothing", "")
	s.expect(405, s.read, "/api/sql", "")
}

func TestAGreedyQueryStopsOnlyItself(t *testing.T) {
	s := newSite(t, "query: {memory: 64MB, max_result: 10KB}").start()
	require.Contains(t, s.expect(422, s.read, "/api/sql", sql("FROM range(100000)")), "LIMIT")
	require.Contains(t, s.expect(422, s.read, "/api/sql", sql("SELECT len(list(range)) FROM range(100000000)")), "memory")
	// Texts are outside DuckDB's own limit.
	require.Contains(t, s.expect(422, s.read, "/api/sql", sql("SELECT max(hash(repeat(range::VARCHAR, 250000))) FROM range(2048)")), "memory")
	s.track("1", "buy")
	s.await("", "SELECT id FROM events", `[["1"]]`)
}

func TestAnEndlessQueryIsStopped(t *testing.T) {
	s := newSite(t, "query: {timeout: 2s, concurrency: 1}").start()
	s.expect(504, s.read, "/api/sql", sql("SELECT max(hash(range)) FROM range(1000000000000000)"))
	s.await("", "SELECT 1", "[[1]]")
}
