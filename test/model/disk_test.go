//go:build linux

package model

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

const namespaceVariable = "TARN_MODEL_IN_NAMESPACE"

// inOwnNamespace runs the test again in a process that may mount a small file system, which no other process sees. It
// reports false in that process, and where Linux gives ordinary users no namespaces.
func inOwnNamespace(t *testing.T) bool {
	if os.Getenv(namespaceVariable) != "" {
		return false
	}
	flags := slices.DeleteFunc(slices.Clone(os.Args[1:]), func(flag string) bool { return strings.HasPrefix(flag, "-test.testlogfile") })
	cmd := exec.CommandContext(t.Context(), os.Args[0], flags...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), namespaceVariable+"=1"), t.Output(), t.Output()
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER, Unshareflags: syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	if err := cmd.Start(); err != nil {
		t.Log("no namespace:", err)
		return false
	}
	require.NoError(t, cmd.Wait())
	return true
}

// A disk can be full. With a file system of its own that is real. Otherwise a process gets a limit on the size of its
// files, past which its writes fail with EFBIG.
type disk struct {
	*testing.T
	dir      string
	mounted  bool
	room     int64
	confined []int
}

func newDisk(t *testing.T, dir string) *disk {
	require.NoError(t, os.MkdirAll(dir, 0o700))
	d := &disk{T: t, dir: dir}
	if d.mounted = os.Getenv(namespaceVariable) != "" && unix.Mount("tmpfs", dir, "tmpfs", 0, "size=256m") == nil; d.mounted {
		t.Cleanup(func() { require.NoError(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	}
	t.Log("a full disk gives ENOSPC:", d.mounted)
	return d
}

// fill leaves so many bytes, until free is called.
func (d *disk) fill(room int64) (free func()) {
	if d.room = room; !d.mounted {
		return func() {
			for _, pid := range d.confined {
				d.limit(pid, unix.RLIM_INFINITY)
			}
			d.confined = nil
		}
	}
	filler, err := os.Create(filepath.Join(d.dir, "filler"))
	require.NoError(d, err)
	for err = unix.ENOSPC; errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EINTR); { // a server may be writing
		var space unix.Statfs_t
		require.NoError(d, unix.Statfs(d.dir, &space))
		err = unix.Fallocate(int(filler.Fd()), 0, 0, int64(space.Bavail)*space.Bsize-room)
	}
	require.NoError(d, errors.Join(err, filler.Close()))
	return func() { require.NoError(d, os.Remove(filler.Name())) }
}

// confine has a process of the test's own see the disk as fill left it.
func (d *disk) confine(pid int) {
	if !d.mounted {
		d.confined = append(d.confined, pid)
		d.limit(pid, uint64(d.room))
	}
}

func (d *disk) limit(pid int, size uint64) {
	_ = unix.Prlimit(pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil) // it may have ended
}
