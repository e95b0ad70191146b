package serve

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheAPIListsWhatTheCommandsDo(t *testing.T) {
	s := newSite(t, "")
	require.NoError(t, errors.Join(
		os.WriteFile(filepath.Join(s.dir, "ads.csv"), []byte("timestamp,id,user_id\n2024-04-01T10:00:00Z,a,ann\n"), 0o600),
		os.WriteFile(filepath.Join(s.dir, "all.yaml"), []byte(`
tables: {clicks: {time: timestamp}}
attributions: {clicked: {from: clicks, to: ads, match: {ad: id}, set: {clicked_at: timestamp}}}
sources: {drops: {table: clicks, path: drops/}}`), 0o600)))
	s.tarn("load", "ads", "ads.csv", "--id", "id")
	s.tarn("apply", "all.yaml")
	admin, ofApp, ofClicks := s.key("admin"), s.key("read", "--app", "shop"), s.key("read", "--table", "clicks")
	s.start("--roles", "query")
	for _, question := range []struct{ path, command, holds, enough, tooLittle string }{
		{"/api/tables?all=true", "table list --all", "ads_sketches", admin, ofApp},
		{"/api/tables/ads/history", "table history ads", "ads.csv", s.read, ofClicks},
		{"/api/attribution/list", "attribution list", "clicked_at", s.read, ofClicks},
		{"/api/source/list", "source list", "drops", admin, s.read},
		{"/api/key/list", "key list", s.write, admin, s.read},
	} {
		answer := s.expect(200, question.enough, question.path, "")
		require.Contains(t, answer, question.holds)
		require.JSONEq(t, s.tarn(strings.Fields(question.command)...), answer)
		s.expect(403, question.tooLittle, question.path, "")
	}

	const try, trial = "/api/tables/ads/try", `{"sorts":["id"],"queries":["SELECT max(id) FROM ads"]}`
	tried := decode[struct{ Layouts []struct{ Sort []string } }](t, s.expect(200, admin, try, trial))
	require.Equal(t, "[{[timestamp]} {[id]}]", fmt.Sprint(tried.Layouts))
	s.expect(403, s.read, try, trial)
	s.expect(400, admin, try, `{"sorts":["nothing"]}`)
	s.expect(403, admin, try, `{"queries":["FROM ads, read_csv('ads.csv')"]}`)
}
