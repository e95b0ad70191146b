package cli

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"

	"tarn/internal/testenv"
)

// A terminal has the shell at its other end.
type terminal struct {
	*testing.T
	*os.File
	shell  *exec.Cmd
	unread []byte
}

func (w workplace) shell() *terminal {
	cmd := exec.CommandContext(w.Context(), testenv.Tarn(w.T), "sql", "--format", "csv")
	cmd.Dir, cmd.Env = w.dir, []string{"TERM=xterm", "HOME=" + w.dir}
	file, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 200})
	require.NoError(w, err)
	hung := time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() })
	w.Cleanup(func() { hung.Stop(); file.Close() })
	term := &terminal{T: w.T, File: file, shell: cmd}
	term.press("", "tarn> ")
	return term
}

// press types keys, and waits for each of the texts in turn.
func (t *terminal) press(keys string, texts ...string) {
	t.Helper()
	_, err := io.WriteString(t.File, keys)
	require.NoError(t, err)
	for _, text := range texts {
		for !bytes.Contains(t.unread, []byte(text)) {
			more := make([]byte, 4096)
			n, err := t.Read(more)
			require.NoError(t, err, "waiting for %q in %q", text, t.unread)
			t.unread = append(t.unread, more[:n]...)
		}
		_, t.unread, _ = bytes.Cut(t.unread, []byte(text))
	}
}

func TestTheShell(t *testing.T) {
	t.Parallel()
	w := workplace{t, t.TempDir()}
	w.write("a", 77, `"revenue":2`)
	require.NotEmpty(t, w.row("load", "events", "a"))

	term := w.shell()
	term.press("SELECT sum(rev\t) -- all of it\r", "... ")
	term.press("FROM ev\t;\r", "154", "tarn> ")
	term.press("SELECT nothing;\r", "error:", "tarn> ")
	term.press(".columns events\r", "revenue,BIGINT", "tarn> ")
	term.press("SELECT range FROM range(1000000000000000);\r", "\n20000")
	term.press("\x03", "interrupted", "tarn> ")
	term.press("\x04")
	require.NoError(t, term.shell.Wait())

	term = w.shell()
	term.press("\x12all of\r", "154", "tarn> ")
	term.press(".quit\r")
	require.NoError(t, term.shell.Wait())
}
