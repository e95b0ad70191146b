package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"
	"time"
)

// usage is what a process took, from its start to its exit.
type usage struct {
	wall, cpu  time.Duration
	peakMemory int64
}

// run runs a command and, unless out is nil, decodes its JSON output into it.
func run(cmd *exec.Cmd, out any) (usage, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	start := time.Now()
	stdout, err := cmd.Output()
	used := usage{wall: time.Since(start)}
	if err == nil && out != nil {
		err = json.Unmarshal(stdout, out)
	}
	if err != nil {
		return used, fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	used.cpu, used.peakMemory = cpuTime(cmd.ProcessState), peakMemory(cmd.ProcessState)
	return used, nil
}

// resetPeakMemory shrinks this process. On Linux a child's peak starts from its parent's.
func resetPeakMemory() {
	debug.FreeOSMemory()
	_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0) // other systems have no such file
}

func peakMemory(ended *os.ProcessState) int64 {
	peak := ended.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS == "darwin" { // only macOS counts in bytes
		return peak
	}
	return peak * 1024
}

// command prepares to run one of the module's programs, which it builds once.
func (b *bench) command(pkg string, args ...string) (*exec.Cmd, error) {
	if b.built[pkg] == "" {
		log.Print("building ", pkg)
		path := filepath.Join(b.work, "bin", filepath.Base(pkg))
		if _, err := run(exec.Command("go", "build", "-o", path, "tarn/"+pkg), nil); err != nil {
			return nil, err
		}
		b.built[pkg] = path
	}
	cmd := exec.Command(b.built[pkg], args...)
	if b.prepare != nil {
		b.prepare(cmd)
	}
	return cmd, nil
}

func cpuTime(ended *os.ProcessState) time.Duration { return ended.UserTime() + ended.SystemTime() }
