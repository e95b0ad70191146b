package serve

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func (s *site) file(name, content string) {
	path := filepath.Join(s.dir, name)
	require.NoError(s, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(s, os.WriteFile(path, []byte(content), 0o600))
}

func TestAServerPollsSourcesAndReportsABadFileOnce(t *testing.T) {
	s := newSite(t, "").start()
	s.file("sources.yaml", `sources: {drop: {table: t, path: "drop/{region}", every: 1s, settle: 1ms}}`)
	s.tarn("apply", "sources.yaml")
	s.file("drop/eu/bad.json", `[{"time":`)
	s.file("drop/eu/a.jsonl", `{"time":"2024-01-01"}`)
	s.await("", "SELECT region FROM t", `[["eu"]]`)
	s.file("drop/us/a.jsonl", `{"time":"2023-01-01"}`)
	s.await("", "SELECT region FROM t ORDER BY 1", `[["eu"],["us"]]`)
	s.stop()
	require.Equal(t, 1, strings.Count(s.log(), "bad.json"))
}

func TestSegmentHistoryJoinsLiveEventsInEitherOrder(t *testing.T) {
	s := newSite(t, "").start()
	load := func(ids ...string) {
		var lines []string
		for _, id := range ids {
			lines = append(lines, `{"type":"track","timestamp":"2024-01-01T00:00:00Z",`+message(id, "old")[1:])
		}
		s.file(ids[0]+".jsonl", strings.Join(lines, "\n"))
		s.tarn("load", "events", ids[0]+".jsonl", "--as", "segment", "--app-id", "shop")
	}
	const query = "SELECT string_agg(concat_ws(' ', app_id, person_id, event), ', ' ORDER BY properties_id) FROM events"
	load("a")
	s.track("a", "live")
	s.track("b", "live")
	s.await("", query, `[["shop user-a old, shop user-b live"]]`)
	load("b", "c")
	s.await("", query, `[["shop user-a old, shop user-b live, shop user-c old"]]`)
}
