package serve

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const endless = "SELECT max(hash(range)) FROM range(1000000000000000)"

func TestAQueryStopsWhenItsClientLeaves(t *testing.T) {
	s := newSite(t, "query: {timeout: 1h, concurrency: 1, max_result: 1TB}").start()
	ctx, leave := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer leave()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url+"/api/sql", strings.NewReader(sql(endless)))
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+s.read)
	_, err = s.client.Do(request) //nolint:bodyclose // there is none
	require.ErrorIs(t, err, context.DeadlineExceeded)
	s.expect(200, s.read, "/api/sql", sql("SELECT 1"))

	// This result has no end, so its first rows show that it is streamed.
	response, err := s.open(s.read, "/api/sql", `{"sql":"FROM range(1000000000000000)","format":"jsonl"}`)
	require.NoError(t, err)
	line, err := bufio.NewReader(response.Body).ReadString('\n')
	require.NoError(t, err)
	require.JSONEq(t, `{"range":0}`, line)
	response.Body.Close()
	s.expect(200, s.read, "/api/sql", sql("SELECT 1"))
}

func TestAResultThatFailsOnItsWayNeverLooksWhole(t *testing.T) {
	s := newSite(t, "query: {max_result: 5MB}").start()
	for query, cause := range map[string]string{
		"FROM range(10000000)": "the result is over",
		"SELECT if(range < 400000, range, error('late')) FROM range(500000)": "late",
	} {
		response, err := s.open(s.read, "/api/sql", sql(query))
		require.NoError(t, err)
		text, err := io.ReadAll(response.Body)
		response.Body.Close()
		require.ErrorIs(t, err, io.ErrUnexpectedEOF)
		lines := strings.Split(string(text), "\n")
		require.Contains(t, decode[struct{ Error string }](t, lines[1]).Error, cause)
	}
	require.Len(t, decode[struct{ Rows [][]int }](t, s.expect(200, s.read, "/api/sql", sql("FROM range(400000)"))).Rows, 400000)
}

func TestADownloadHasNoFormulas(t *testing.T) {
	s := newSite(t, "").start()
	download := func(body string) (text, guarded string) {
		response, err := s.open(s.read, "/api/sql", body)
		require.NoError(t, err)
		defer response.Body.Close()
		read, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		return string(read), response.Header.Get("Tarn-Guarded-Cells") + response.Trailer.Get("Tarn-Guarded-Cells")
	}
	text, guarded := download(`{"sql":"SELECT '=1+1' AS a, -1 AS b","format":"csv"}`)
	require.Equal(t, []string{"a,b\n'=1+1,-1\n", "1"}, []string{text, guarded})
	text, guarded = download(`{"sql":"SELECT '=1+1' AS a","format":"csv","raw":true}`)
	require.Equal(t, []string{"a\n=1+1\n", ""}, []string{text, guarded})
	text, guarded = download(`{"sql":"SELECT '@' || range AS a FROM range(300000)","format":"csv"}`)
	require.Equal(t, 300000, strings.Count(text, "\n'@"))
	require.Equal(t, "300000", guarded)
}
