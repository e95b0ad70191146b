// Package cli tests the tarn command as its users run it.
package cli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"tarn/internal/testenv"
)

// In a script, `tarn ARGS` must succeed, `exits N ARGS` must end with that status, and `rows QUERY LINE...` compares a
// query's CSV rows.
func runScripts(t *testing.T, dir string, env ...string) {
	testscript.Run(t, scripts(t, dir, func(*testscript.TestScript) {}, env...))
}

// scripts calls before ahead of each command.
func scripts(t *testing.T, dir string, before func(*testscript.TestScript), env ...string) testscript.Params {
	binary := testenv.Tarn(t)
	run := func(ts *testscript.TestScript, want int, args ...string) {
		before(ts)
		status, err := 0, ts.Exec(binary, args...)
		if exit, ok := err.(*exec.ExitError); ok { //nolint:errorlint // Exec does not wrap it
			status = exit.ExitCode()
		} else {
			ts.Check(err)
		}
		if status != want {
			ts.Fatalf("exit status %d, want %d", status, want)
		}
	}
	return testscript.Params{
		Dir: dir,
		Setup: func(e *testscript.Env) error {
			e.Vars = append(append(e.Vars, "TZ=Pacific/Auckland"), env...)
			e.Setenv("PATH", filepath.Dir(binary)+string(filepath.ListSeparator)+e.Getenv("PATH"))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"tarn": func(ts *testscript.TestScript, _ bool, args []string) { run(ts, 0, args...) },
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				want, err := strconv.Atoi(args[0])
				ts.Check(err)
				run(ts, want, args[1:]...)
			},
			"rows": func(ts *testscript.TestScript, _ bool, args []string) {
				run(ts, 0, "sql", "--format", "csv", args[0])
				_, got, _ := strings.Cut(ts.ReadFile("stdout"), "\n")
				if want := strings.Join(args[1:], "\n"); strings.TrimSuffix(got, "\n") != want {
					ts.Fatalf("got the rows\n%swant\n%s", got, want)
				}
			},
			// users TABLE DEFINITION N wants N by default and with --exact.
			"users": func(ts *testscript.TestScript, _ bool, args []string) {
				for _, exact := range []string{"--exact=false", "--exact"} {
					run(ts, 0, "audience", "size", args[0], args[1], "--format", "json", exact)
					if got := ts.ReadFile("stdout"); !strings.Contains(got, fmt.Sprintf(`"estimate":%s,`, args[2])) {
						ts.Fatalf("with %s: got %s, want %s users", exact, got, args[2])
					}
				}
			},
			// traces TEXT... wants none of them anywhere under the lake.
			"traces": func(ts *testscript.TestScript, _ bool, args []string) {
				if found := testenv.Traces(t, ts.MkAbs("tarn-data"), args...); len(found) > 0 {
					ts.Fatalf("there are traces in %v", found)
				}
			},
			"append": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(ts.ReadFile(args[0])+strings.ReplaceAll(args[1], `\n`, "\n")), 0o600))
			},
		},
	}
}

func TestScripts(t *testing.T) { runScripts(t, "testdata") }

func TestScriptsOfOneFolder(t *testing.T) { runScripts(t, "testdata/local") }

func TestPublicData(t *testing.T) {
	runScripts(t, filepath.Join("testdata", "public"), "DATA="+testenv.Shared(t, "data"))
}
