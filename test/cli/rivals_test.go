package cli

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/testenv"
)

type workplace struct {
	*testing.T
	dir string
}

func (w workplace) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(w.Context(), testenv.Tarn(w.T), append(args, "--format", "csv")...)
	cmd.Dir = w.dir
	return cmd
}

// row is the first row of a command's result, or "" if it fails.
func (w workplace) row(args ...string) string {
	out, _ := w.command(args...).Output()
	_, rows, _ := strings.Cut(string(out), "\n")
	return strings.TrimSpace(rows)
}

// write makes a file of rows with users of their own, over a week, that ends with a broken line.
func (w workplace) write(name string, rows int, fields string) {
	var text strings.Builder
	for i := range rows {
		fmt.Fprintf(&text, `{"time":%d,"user":"%s%d",%s}`+"\n", 1700000000+i%7*86400, name, i%1000, fields)
	}
	require.NoError(w, os.WriteFile(filepath.Join(w.dir, name), []byte(text.String()+"broken "+name+"\n"), 0o600))
}

func TestAKilledLoadCanBeRunAgain(t *testing.T) {
	t.Parallel()
	w, random := workplace{t, t.TempDir()}, rand.New(rand.NewPCG(1, 1))
	const rows, rounds = 40000, 12
	var whole time.Duration
	for round := range rounds {
		name := fmt.Sprint("f", round, "_")
		w.write(name, rows, `"n":1`)
		if round > 0 {
			cmd := w.command("load", "t", name)
			require.NoError(t, cmd.Start())
			time.Sleep(whole/3 + time.Duration(random.Int64N(int64(whole*2/3))))
			_ = cmd.Process.Kill() // it may have ended
			_ = cmd.Wait()
			count := w.row("sql", fmt.Sprintf("SELECT count(*) / %d FROM t", rows))
			require.Contains(t, []string{fmt.Sprint(round), fmt.Sprint(round + 1)}, count, "whole or not at all")
			require.True(t, strings.HasPrefix(w.row("audience", "size", "t", "{}"), count+"000,"))
		}
		started := time.Now()
		require.NotEmpty(t, w.row("load", "t", name))
		if round == 0 {
			whole = time.Since(started)
		}
	}
	require.Equal(t, fmt.Sprint(rows*rounds, ",", rounds), w.row("sql", "SELECT count(*), (SELECT count(*) FROM t_rejects) FROM t"))
	require.Equal(t, "12000,12000,12000,true,sketch", w.row("audience", "size", "t", "{}"))
}

func TestProcessesLoadAtOnce(t *testing.T) {
	t.Parallel()
	w := workplace{t, t.TempDir()}
	const rows = 20000
	w.write("a", rows, `"n":1,"a":1`)
	w.write("b", rows, `"b":"x","n":0.5`)
	w.write("c", rows, `"c":true,"n":2`)
	var loads []*exec.Cmd
	for _, name := range []string{"a", "b", "c", "a", "b"} {
		loads = append(loads, w.command("load", "t", name))
	}
	for _, cmd := range loads {
		cmd.Stderr = new(strings.Builder)
		require.NoError(t, cmd.Start())
	}
	for _, cmd := range loads {
		_ = cmd.Wait()
		require.Contains(t, []int{0, 3}, cmd.ProcessState.ExitCode(), cmd.Stderr)
	}
	require.Equal(t, "60000,70000,20000,20000,20000,3",
		w.row("sql", "SELECT count(*), sum(n), count(a), count(b), count(c), (SELECT count(*) FROM t_rejects) FROM t"))
	require.True(t, strings.HasPrefix(w.row("audience", "size", "t", "{}"), "3000,"))
}
