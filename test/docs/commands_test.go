package docs_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/sample"
	"tarn/internal/testenv"
	"tarn/internal/testenv/kafkatest"
	"tarn/internal/testenv/tarntest"
)

// TestCommands runs each page as one script, after its fixture in testdata.
func TestCommands(t *testing.T) {
	testenv.Long(t)
	r := newReader(t)
	for _, p := range readPages(t) {
		if steps, _ := p.steps(); len(steps) > 0 { // TestEveryBlockIsCovered has the error
			t.Run(strings.ReplaceAll(p.name, "/", "."), func(t *testing.T) {
				out, err := r.follow(t, p.name, steps)
				require.NoError(t, err, out)
				t.Log(out)
			})
		}
	}
}

func TestMistakesInAPageFailIt(t *testing.T) {
	testenv.Long(t)
	r := newReader(t)
	for name, b := range map[string]string{
		"failure":    "sh\ntarn table show nothing | cat",
		"findings":   "sh\ntrue # exits with 3",
		"host":       "sh\ncurl $ENDPOINT",
		"setting":    "yaml\n# in tarn.yaml\nquery: {concurrency: 0}",
		"definition": "yaml\ntables: {events: {retian: 7d}}",
		"usage":      "sh\ntarn doctor --glue",
	} {
		t.Run(name, func(t *testing.T) {
			steps, err := parsePage(name, "```"+b+"\n```\n").steps()
			require.NoError(t, err)
			out, err := r.follow(t, name, steps)
			require.Error(t, err, out)
			require.Contains(t, out, "FAILED at "+name+":2")
		})
	}
}

// A reader follows pages. Its endpoint takes every request, and stands for each host that a page names.
type reader struct{ binary, samples, endpoint string }

func newReader(t *testing.T) reader {
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"id":"1","columns":[{"name":"n","type":"bigint"}]}`) // the least that passes for Trino's answer
	}))
	t.Cleanup(endpoint.Close)
	r := reader{tarntest.Binary(t), t.TempDir(), endpoint.URL}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") || name == "TARN_LAKE" {
			t.Setenv(name, "")
			require.NoError(t, os.Unsetenv(name))
		}
	}
	testenv.UseAWS(t, "AWS_ENDPOINT_URL", r.endpoint)

	april, lately := time.Date(2024, time.April, 1, 0, 0, 0, 0, time.UTC), time.Now().AddDate(0, 0, -4)
	generate := func(name string, write func(io.Writer, sample.Options) error, start time.Time) {
		file, err := os.Create(filepath.Join(r.samples, name))
		require.NoError(t, err)
		require.NoError(t, write(file, sample.Options{Rows: 2000, Seed: uint64(start.Year()), Start: start, Days: 3, Apps: 2}))
		require.NoError(t, file.Close())
	}
	generate("april.jsonl", sample.Events, april)
	generate("lately.jsonl", sample.Events, lately)
	generate("auctions.jsonl", sample.Auctions, lately)
	return r
}

func (r reader) follow(t *testing.T, name string, steps []step) (string, error) {
	var script strings.Builder
	for _, part := range []string{"shell", "fixtures/" + strings.TrimSuffix(strings.TrimPrefix(name, "docs/"), ".md")} {
		if text, err := os.ReadFile("testdata/" + part + ".sh"); !os.IsNotExist(err) {
			require.NoError(t, err)
			script.Write(text)
		}
	}
	servers := services{}
	for _, s := range steps {
		text := address.ReplaceAllStringFunc(s.text, func(url string) string {
			if strings.HasPrefix(s.function, "check_") && !strings.HasPrefix(url, "postgres:") { // a check would wait for its database
				return r.disarm(url)
			}
			return cmp.Or(servers.standIn(t, url), r.disarm(url))
		})
		fmt.Fprintf(&script, "step %s:%d %s %s\n", name, s.line, s.function, quote(text))
	}
	if len(servers) == 0 { // services change the process's environment
		t.Parallel()
	}

	ctx, cancel := context.WithTimeout(t.Context(), tarntest.Patience)
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-c", script.String()+"finish")
	shell.Dir, shell.SysProcAttr, shell.WaitDelay = t.TempDir(), &syscall.SysProcAttr{Setpgid: true}, 5*time.Second
	shell.Cancel = func() error { return syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }
	scratch := t.TempDir()
	shell.Env = append(shell.Environ(), "TARN="+r.binary, "SAMPLES="+r.samples, "ENDPOINT="+r.endpoint, "HOME="+scratch, "TMPDIR="+scratch)
	out, err := shell.CombinedOutput()
	return string(out), err
}

// address has a URL's scheme, credentials, hosts and rest.
var address = regexp.MustCompile(`\b(\w+)://(?:([^\s"'/@]+@)?([^\s"'/?\]]*[^\s"'/?\],}]))([^\s"'\]},]*)`)

// disarm puts the endpoint in place of another machine. The names in AWS's URLs are no hosts.
func (r reader) disarm(url string) string {
	part := address.FindStringSubmatch(url)
	switch part[1] {
	case "s3", "glue", "kinesis", "athena":
		return url
	}
	if part[3] == "127.0.0.1:8420" { // the shell's curl knows the true port
		return url
	}
	return part[1] + "://" + part[2] + strings.TrimPrefix(r.endpoint, "http://") + part[4]
}

// services are the servers that a page's commands have, by scheme. Those of AWS are found through the environment.
type services map[string]string

// standIn starts the server for a URL, if there is one. It returns the URL to use in its place, or else nothing.
func (s services) standIn(t *testing.T, url string) string {
	part := address.FindStringSubmatch(url)
	scheme := part[1]
	if _, started := s[scheme]; !started {
		switch scheme {
		case "s3":
			testenv.MinIO(t)
			s[scheme] = ""
		case "glue":
			testenv.Glue(t)
			s[scheme] = ""
		case "kinesis":
			testenv.Kinesis(t, part[3], 1)
			s[scheme] = ""
		case "postgres":
			s[scheme] = testenv.Postgres(t)
		case "kafka":
			s[scheme] = kafkatest.Fake(t, 2).URL()
		}
	}
	return s[scheme]
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
