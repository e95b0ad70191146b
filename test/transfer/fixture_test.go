// Package transfer moves, copies, backs up and restores lakes with the real binary, and opens those of earlier versions.
package transfer

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/testenv"
	"tarn/internal/testenv/tarntest"
)

// firstLake is from scripts/make-old-lake, which says what it holds.
const firstLake = "testdata/lake-1.tar.xz"

type site struct {
	*tarntest.Site
	inputs string // the folder with the files that were loaded
	keys   struct{ Write, Read string }
}

func unpack(t *testing.T, archive string) *site {
	s := &site{Site: tarntest.New(t)}
	s.inputs = s.Dir
	require.FileExists(t, archive)
	out, err := exec.Command("tar", "-xf", archive, "-C", s.Dir).CombinedOutput()
	require.NoError(t, err, "%s", out)
	keys, err := os.ReadFile(filepath.Join(s.Dir, "keys.json"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(keys, &s.keys))
	return s
}

// beside is another lake with the same inputs and keys.
func (s *site) beside() *site { return &site{tarntest.New(s.T), s.inputs, s.keys} }

func (s *site) configure(lines ...string) {
	require.NoError(s, os.WriteFile(filepath.Join(s.Dir, "tarn.yaml"), []byte(strings.Join(lines, "\n")), 0o600))
}

func (s *site) refuse(why string, args ...string) {
	s.Helper()
	o := s.Try(args...)
	require.Equal(s, 1, o.Status, "tarn %s: %s%s", args, o.Out, o.Errors)
	require.Contains(s, o.Errors, why)
}

// sql gives the rows as compact JSON.
func (s *site) sql(query string) string {
	s.Helper()
	rows, err := json.Marshal(tarntest.Decode[struct{ Rows json.RawMessage }](s, s.Run("sql", query).Out).Rows)
	require.NoError(s, err)
	return string(rows)
}

func (s *site) await(query, want string) {
	s.Helper()
	for deadline := time.Now().Add(tarntest.Patience); s.sql(query) != want; time.Sleep(100 * time.Millisecond) {
		require.True(s, time.Now().Before(deadline), "%s gives %s, and not %s", query, s.sql(query), want)
	}
}

// bidRows is what the script's rows come to: less those without a time, the forgotten user's, the deleted ones, and
// the suppressed user's later ones.
func bidRows(last int) (count, sum int) {
	for n := 1; n <= last; n++ {
		if n%50 != 0 && n%20 != 19 && (n < 11 || n > 13) && (n <= 200 || n%20 != 18) {
			count, sum = count+1, sum+n
		}
	}
	return count, sum
}

func (s *site) requireBids(last int) {
	s.Helper()
	count, sum := bidRows(last)
	require.Equal(s, fmt.Sprintf("[[%d,%d,2]]", count, sum), s.sql("SELECT count(*), sum(bid), count(clicked_at) FROM bids"))
}

// requireWhole reads every kind of thing in the script's lake, and then goes on from it.
func (s *site) requireWhole() {
	s.Helper()
	s.requireBids(300)
	_, sum := bidRows(300)
	require.Equal(s, fmt.Sprintf(`[[6,%d,"Norway",7,"ann"]]`, sum), s.sql(`SELECT (SELECT count(*) FROM bids_rejects), (SELECT sum(spend) FROM spend),
		(SELECT name FROM countries WHERE code = 'NO'), (SELECT count(*) FROM wins), (SELECT user_id FROM events_identities)`))
	rolledUp := tarntest.Decode[struct {
		Rows  [][]int
		Stats struct{ Rollup string }
	}](s, s.Run("sql", "SELECT sum(bid) FROM bids WHERE country IN ('DE', 'NO')").Out)
	require.Equal(s, [][]int{{sum}}, rolledUp.Rows)
	require.Contains(s, rolledUp.Stats.Rollup, "bids_rollup_")
	type size struct {
		Estimate int
		Method   string
	}
	require.Equal(s, size{5, "sketch"}, tarntest.Decode[size](s, s.Run("audience", "size", "bids", "{saved: buyers}").Out))
	require.Equal(s, size{7, "sketch"}, tarntest.Decode[size](s, s.Run("audience", "size", "seen", "{}").Out))
	for command, want := range map[string]string{
		"alert list": `"few_bids"`, "attribution list": `"clicked"`, "source list": `"drops"`, "job status spend": `2024-04-03`, "table show wins": `bucket\(2, ?id\)`,
		"table history bids": `(?s)"load".*"delete"`,
	} {
		require.Regexp(s, regexp.MustCompile(want), s.Run(strings.Fields(command)...).Out, command)
	}

	s.Run("verify")

	// The ledger, the ids, the suppression list and the secret all have a say in these.
	type loaded struct {
		Rows, Duplicates int
		Skipped          int `json:"skipped_files"`
	}
	require.Equal(s, loaded{Skipped: 1}, tarntest.Decode[loaded](s, s.Run("load", "bids", filepath.Join(s.inputs, "second.csv")).Out))
	more := []byte("id,timestamp,user_id,app,event,country,email,bid\nb3,2024-04-01T03:00:00Z,u3,shop,view,DE,u3@example.com,3\n")
	for _, user := range []int{3, 18, 19} {
		more = fmt.Appendf(more, "new%d,2024-04-01T00:00:00Z,u%[1]d,shop,view,DE,u%[1]d@example.com,0\n", user)
	}
	require.Equal(s, loaded{Rows: 1, Duplicates: 1}, tarntest.Decode[loaded](s, s.Run("load", "bids", s.Write(".csv", string(more))).Out))
	require.Equal(s, "[[1]]", s.sql("SELECT count(DISTINCT email) FROM bids WHERE user_id = 'u3'"))
	s.Run("table", "undo", "bids", "--yes")
	s.Run("table", "undo", "bids", "--yes")
	s.requireBids(200)

	// Six events and an identify are in the table and the archive, and four only in the stream.
	s.Run("replay", "--from", "2020-01-01", "--to", "2100-01-01", "--table", "events", "--into", "archived")
	require.Equal(s, "[[7,11]]", s.sql("SELECT count(*), (SELECT count(*) FROM archived) FROM events"))
	require.Regexp(s, `"archive_bytes":[1-9]`, s.Run("status").Out) // else all eleven might be the stream's
	server := s.Serve("--roles", "collect,ingest,query")
	_, err := server.Call(s.Context(), s.keys.Write, "/v1/track", []byte(`{"messageId":"m11","anonymousId":"a1","event":"open","properties":{"n":11}}`))
	require.NoError(s, err)
	s.await("SELECT count(*), sum(properties_n)::INT FROM events", "[[12,66]]")
	dashboards, err := server.Call(s.Context(), s.keys.Read, "/api/dashboard/list", nil)
	require.NoError(s, err)
	require.Regexp(s, `"Bidding".*"By country".*"bids"`, dashboards)
	require.NoError(s, server.End(syscall.SIGTERM))
	require.NotContains(s, server.Log(), "WARN")
}

// requireReadElsewhere has pyiceberg read the table with deletes, and one with buckets.
func (s *site) requireReadElsewhere(last int) {
	s.Helper()
	count, _ := bidRows(last)
	for table, want := range map[string]int{"bids": count, "wins": 7} {
		shown := tarntest.Decode[struct {
			Location string `json:"metadata_location"`
		}](s, s.Run("table", "show", table).Out)
		python := exec.Command(testenv.Need(s, "TARN_PYICEBERG_PYTHON"), "../interop/testdata/scan_table.py")
		python.Stdin = strings.NewReader(fmt.Sprintf(`{"metadata":%q,"filter":"timestamp >= '2024-04-01T00:00:00+00:00'"}`, shown.Location))
		var log strings.Builder
		python.Stderr = &log
		out, err := python.Output()
		require.NoError(s, err, &log)
		scan := tarntest.Decode[struct {
			Rows    []json.RawMessage
			Deletes int
		}](s, string(out))
		require.Len(s, scan.Rows, want)
		require.Equal(s, table == "bids", scan.Deletes > 0)
	}
}

// fingerprint has the time of every file and folder, and the bytes.
func fingerprint(t *testing.T, dir string) map[string]string {
	found := map[string]string{}
	require.NoError(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			content, _ := os.ReadFile(path) // a folder has none
			found[path] = fmt.Sprintf("%s %x", info.ModTime(), sha256.Sum256(content))
		}
		return err
	}))
	return found
}
