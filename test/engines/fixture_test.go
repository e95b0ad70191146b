package engines

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"

	"tarn/internal/testenv/tarntest"
)

var remotes = []string{"trino", "athena"}

type site struct{ *tarntest.Site }

func (s *site) configure(format string, args ...any) {
	require.NoError(s, os.WriteFile(filepath.Join(s.Dir, "tarn.yaml"), fmt.Appendf(nil, format, args...), 0o600))
}

type answer struct {
	Columns []string
	Rows    json.RawMessage
	Plan    string
	Stats   struct {
		Engine    string
		Cached    bool
		BytesRead int64 `json:"bytes_read"`
	}
}

func (s *site) sql(engine, text string, flags ...string) answer {
	s.Helper()
	return tarntest.Decode[answer](s, s.Run(append([]string{"sql", "--engine", engine, text}, flags...)...).Out)
}

func (s *site) rows(engine, text string) string {
	s.Helper()
	return strings.ReplaceAll(string(s.sql(engine, text).Rows), "\n", "")
}

// fails gives the message of a command that must fail.
func (s *site) fails(args ...string) string {
	s.Helper()
	o := s.Try(args...)
	require.Equal(s, 1, o.Status, "tarn %s: %s%s", args, o.Out, o.Errors)
	return o.Errors
}

func sqlBody(engine, text string) []byte {
	body, _ := json.Marshal(map[string]string{"engine": engine, "sql": text})
	return body
}
