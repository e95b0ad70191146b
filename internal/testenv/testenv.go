// Package testenv gives tests what lies outside their package: public data,
// other programs and the tarn binary. What is missing skips the test, aloud,
// except in CI, where it fails it.
package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Shared returns the path of a file in ../shared, beside the module.
func Shared(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(must(t, moduleRoot), "..", "shared", name)
	if _, err := os.Stat(path); err != nil {
		missing(t, "needs public data: %v", err)
	}
	return path
}

// Need returns the value of an environment variable that names an outside program or service.
func Need(t testing.TB, variable string) string {
	t.Helper()
	value := os.Getenv(variable)
	if value == "" {
		missing(t, "needs %s, which .ci/run sets", variable)
	}
	return value
}

// Tarn returns the path of the real binary, built from the work tree, with the race detector if the test has it.
func Tarn(t testing.TB) string {
	t.Helper()
	return must(t, tarnBinary)
}

// tarnBinary leaves the binary in Go's build cache. All test processes then
// share one link, and there is nothing to clean up.
var tarnBinary = sync.OnceValues(func() (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	if err := dependOnSources(root); err != nil {
		return "", err
	}
	// The first run links and caches the program; only later ones name the cached copy.
	race := fmt.Sprint("-race=", underRaceDetector())
	if _, err := goCommand("-C", root, "run", race, "./cmd/tarn", "--help"); err != nil {
		return "", err
	}
	return goCommand("-C", root, "run", race, "-exec", "echo", "./cmd/tarn")
})

func underRaceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// dependOnSources looks at the program's folders, because go test reuses a
// result for as long as the files that the test itself opened are unchanged.
func dependOnSources(root string) error {
	for _, dir := range []string{"cmd", "internal"} {
		err := filepath.Walk(filepath.Join(root, dir), func(_ string, _ os.FileInfo, err error) error { return err })
		if err != nil {
			return err
		}
	}
	_, err := os.Stat(filepath.Join(root, "go.mod"))
	return err
}

var moduleRoot = sync.OnceValues(func() (string, error) {
	file, err := goCommand("env", "GOMOD")
	return filepath.Dir(file), err
})

func goCommand(args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command("go", args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}

func must(t testing.TB, get func() (string, error)) string {
	t.Helper()
	value, err := get()
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func missing(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}
