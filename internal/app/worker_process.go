package app

import (
	"cmp"
	"crypto/rand"
	"encoding/gob"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// worker is the server's end of a process that runs Work.
type worker struct {
	process   *exec.Cmd
	started   time.Time
	scratch   string
	questions *gob.Encoder
	answers   *gob.Decoder
}

func (w *Workers) start() (*worker, error) {
	b := w.briefing
	b.Scratch = filepath.Join(b.Scratch, "worker-"+rand.Text())
	_ = os.MkdirAll(b.Scratch, 0o755) // on a full disk, queries go on without spilling
	process := exec.CommandContext(w.alive, w.command[0], w.command[1:]...)
	process.Stderr = os.Stderr
	process.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Ctrl-C is for the server, which drains first
	in, inErr := process.StdinPipe()
	out, outErr := process.StdoutPipe()
	if err := cmp.Or(inErr, outErr, process.Start()); err != nil {
		return nil, errors.Join(err, os.RemoveAll(b.Scratch))
	}
	_ = syscall.Setpriority(syscall.PRIO_PROCESS, process.Process.Pid, 5) // taking events comes first
	child := &worker{process: process, started: time.Now(), scratch: b.Scratch, questions: gob.NewEncoder(in), answers: gob.NewDecoder(out)}
	_ = child.questions.Encode(b) // if this fails, so does the question
	return child, nil
}

func (c *worker) kill() { _ = c.process.Process.Kill() } // it may be dead already

func (c *worker) end() *os.ProcessState {
	c.kill()
	_ = c.process.Wait() // the state tells
	_ = os.RemoveAll(c.scratch)
	return c.process.ProcessState
}
