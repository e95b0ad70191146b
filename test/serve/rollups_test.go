package serve

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRollupsOverHTTP(t *testing.T) {
	s := newSite(t, "").start()
	admin, blog := s.key("admin"), s.key("read", "--app", "blog")
	s.track("1", "buy")
	s.await("", "SELECT id FROM events", `[["1"]]`)

	const byEvent = `{"table":"events","dimensions":["event"]}`
	s.expect(403, s.read, "/api/rollup/create", byEvent)
	s.expect(400, admin, "/api/rollup/create", `{"table":"events","measures":["sum(event)"]}`)
	s.expect(403, admin, "/api/rollup/create", `{"query":"SELECT count(*) FROM read_text('tarn.db')"}`)
	name := decode[[]struct{ Name string }](t, s.expect(200, admin, "/api/rollup/create", byEvent))[0].Name
	s.expect(403, blog, "/api/rollup/list", "")
	require.JSONEq(t, "[]", s.expect(200, s.key("read", "--table", "others"), "/api/rollup/list", ""))

	// The server keeps it in step.
	s.track("2", "buy")
	const count = `{"sql":"SELECT event, count(*) FROM events GROUP BY 1","no_cache":true`
	s.eventually(func(c *assert.CollectT) {
		_, answer := s.call(s.read, "/api/sql", count+"}")
		assert.Regexp(c, `"rows":\[\["buy",2\]\].*"files_read":0,.*"rollup":"`+name, answer)
	})
	require.Contains(t, s.expect(200, s.read, "/api/sql", count+`,"no_rollups":true}`), `"rollup":null`)
	require.Contains(t, s.expect(200, blog, "/api/sql", count+"}"), `"rows":[]`)

	s.expect(403, s.read, "/api/rollup/drop", `{"name":"`+name+`"}`)
	s.expect(200, admin, "/api/rollup/drop", `{"name":"`+name+`"}`)
	s.expect(404, admin, "/api/rollup/drop", `{"name":"events"}`)
	require.NotContains(t, s.expect(200, s.read, "/api/rollup/list?table=events", ""), name)
}
