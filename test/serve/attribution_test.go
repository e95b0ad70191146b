package serve

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLiveClicksFindTheirEvents(t *testing.T) {
	s := newSite(t, "")
	const definitions = `
tables: {clicks: {time: timestamp}}
attributions: {clicked: {from: clicks, to: events, match: {event_id: id}, window: 1d, set: {cents: cents}}}`
	require.NoError(t, os.WriteFile(filepath.Join(s.dir, "ads.yaml"), []byte(definitions), 0o600))
	clicks := s.key("write", "--table", "clicks")
	s.start().tarn("apply", "ads.yaml")
	show := func(id string) {
		s.expect(http.StatusOK, s.write, "/v1/track", `{"messageId":"`+id+`","event":"shown","userId":"ann","timestamp":"2024-05-01T10:00:00Z"}`)
	}
	show("1")
	s.expect(http.StatusOK, clicks, "/v1/tables/clicks", `[{"event_id":1,"cents":5,"timestamp":"2024-05-01T11:00:00Z"},{"event_id":2,"cents":7,"timestamp":"2024-05-01T11:00:00Z"}]`)
	s.await("", "SELECT id, cents FROM events", `[["1",5]]`)
	s.await("", "SELECT event_id FROM clicked_unmatched", `[[2]]`)

	show("1") // a retry of the attributed row
	show("2")
	s.await("", "SELECT id, cents FROM events ORDER BY id", `[["1",5],["2",7]]`)
	s.await("", "SELECT count(*) FROM clicked_unmatched", `[[0]]`)
	s.stop()
}
