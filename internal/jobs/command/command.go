// Package command runs a program in a process group that never outlives its run, nor Tarn.
package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"syscall"
	"time"
)

const (
	// grace is the time between SIGTERM and SIGKILL.
	grace = 3 * time.Second
	// niceness lets ingestion go first.
	niceness = 10
	// guard leads the group, and kills it when its input ends: also if Tarn itself is killed.
	guard = `trap '' TERM INT HUP; echo; read _; kill -s KILL 0`
)

// Command is a program with its arguments, and all of its environment.
type Command struct {
	Args, Env []string
	Dir       string
	// Output takes both stdout and stderr.
	Output io.Writer
}

// Run returns once the program has ended, and ends whatever it has left in its group.
func (c Command) Run(ctx context.Context) error {
	group, end, err := startGroup()
	if err != nil {
		return fmt.Errorf("start a process group: %w", err)
	}
	defer end()
	cmd := exec.CommandContext(ctx, c.Args[0], c.Args[1:]...)
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr = append([]string{}, c.Env...), c.Dir, c.Output, c.Output // a nil Env would inherit
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group}
	cmd.Cancel, cmd.WaitDelay = func() error { return syscall.Kill(-group, syscall.SIGTERM) }, grace
	if err := cmd.Start(); err != nil {
		return err
	}
	_ = syscall.Setpriority(syscall.PRIO_PGRP, group, niceness) // it fails if Tarn is nicer already
	// A child that is left behind may hold the output open.
	if err := cmd.Wait(); !errors.Is(err, exec.ErrWaitDelay) {
		return err
	}
	return nil
}

func startGroup() (id int, end func(), err error) {
	leader := exec.Command("/bin/sh", "-c", guard)
	leader.Env, leader.SysProcAttr = []string{}, &syscall.SysProcAttr{Setpgid: true}
	lifeline, inErr := leader.StdinPipe()
	ready, outErr := leader.StdoutPipe()
	if err = errors.Join(inErr, outErr); err == nil {
		err = leader.Start()
	}
	if err != nil {
		return 0, nil, err
	}
	_, _ = ready.Read(make([]byte, 1)) // now it ignores SIGTERM
	return leader.Process.Pid, func() {
		_ = syscall.Kill(-leader.Process.Pid, syscall.SIGKILL) // until it is waited for, the id is no other group's
		_, _ = lifeline.Close(), leader.Wait()
	}, nil
}
