package serve

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestProfilesKeepToAKeysScope(t *testing.T) {
	s := newSite(t, "").start()
	s.track("1", "buy")
	s.expect(200, s.key("write", "--table", "other"), "/v1/track", message("2", "buy"))
	s.await("", "SELECT count(*) FROM events, other", "[[1]]")

	require.Contains(t, s.expect(200, s.read, "/api/tables/events/profile?columns=event", ""), `"top":[{"value":"buy","count":1,"share":1}]`)
	require.Contains(t, s.expect(200, s.read, "/api/tables/events/advise", ""), `"definition"`)
	require.JSONEq(t, `{"findings":[],"files":2}`, s.expect(200, s.read, "/api/doctor", ""))
	s.expect(400, s.read, "/api/tables/events/profile?columns=nothing", "")
	s.expect(404, s.read, "/api/doctor?table=/tmp", "")

	shop, other := s.key("read", "--app", "shop"), s.key("read", "--table", "other")
	for _, path := range []string{"/api/tables/events/profile", "/api/tables/events/advise", "/api/doctor?table=events"} {
		s.expect(403, shop, path, "")
		s.expect(403, other, path, "")
	}
	require.JSONEq(t, `{"findings":[],"files":1}`, s.expect(200, other, "/api/doctor", ""))
	require.NotContains(t, s.expect(200, other, "/api/tables/other/advise", ""), `"definition"`)
}
