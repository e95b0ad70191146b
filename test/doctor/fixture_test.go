// Package doctor runs the doctor, and then the fixes that it prints.
package doctor

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/testenv"
)

// clinic is a working folder whose name no shell may split or expand.
type clinic struct {
	*testing.T
	dir, bin string
}

type finding struct {
	Table, Kind, Evidence, Fix string
	InAthena                   bool `json:"in_athena"`
}

func newClinic(t *testing.T) *clinic {
	c := &clinic{T: t, dir: filepath.Join(t.TempDir(), "it's $HOME"), bin: t.TempDir()}
	require.NoError(t, errors.Join(os.Mkdir(c.dir, 0o755), os.Symlink(testenv.Tarn(t), filepath.Join(c.bin, "tarn"))))
	return c
}

func (c *clinic) write(name, format string, args ...any) {
	path := filepath.Join(c.dir, name)
	require.NoError(c, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(c, os.WriteFile(path, fmt.Appendf(nil, format, args...), 0o600))
}

func (c *clinic) try(line string) (stdout, stderr string, status int) {
	cmd := exec.CommandContext(c.Context(), "sh", "-c", line)
	var out, errs bytes.Buffer
	cmd.Dir, cmd.Stdout, cmd.Stderr = c.dir, &out, &errs
	cmd.Env = append(os.Environ(), "PATH="+c.bin+":"+os.Getenv("PATH"), "TARN_LAKE=./tarn-data")
	_ = cmd.Run() // the status tells
	return out.String(), errs.String(), cmd.ProcessState.ExitCode()
}

func (c *clinic) run(line string) string {
	c.Helper()
	stdout, stderr, status := c.try(line)
	require.Zero(c, status, "%s: %s", line, stderr)
	return stdout
}

// answer is a query's CSV rows.
func (c *clinic) answer(query string) string {
	c.Helper()
	c.write("query.sql", "%s", query)
	_, rows, _ := strings.Cut(c.run(`tarn sql --format csv "$(cat query.sql)"`), "\n")
	return strings.TrimSpace(rows)
}

// finds wants exactly these kinds.
func (c *clinic) finds(args string, kinds ...string) []finding {
	c.Helper()
	stdout, stderr, status := c.try("tarn doctor --format json " + args)
	var report struct{ Findings []finding }
	require.NoError(c, json.Unmarshal([]byte(stdout), &report), stderr)
	require.NotNil(c, report.Findings)
	var found []string
	for _, f := range report.Findings {
		found = append(found, f.Kind)
		c.Log(f)
	}
	require.ElementsMatch(c, kinds, found)
	require.Equal(c, 3*min(len(kinds), 1), status)
	return report.Findings
}

// cures finds these kinds, runs their fixes, and wants none left in the place that they lead to.
func (c *clinic) cures(args, after string, kinds ...string) (evidence string) {
	c.Helper()
	var done []string
	for _, f := range c.finds(args, kinds...) {
		if evidence += f.Evidence + "\n"; !slices.Contains(done, f.Fix) {
			c.run(f.Fix)
			done = append(done, f.Fix)
		}
	}
	c.finds(after)
	return evidence
}
