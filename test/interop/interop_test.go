// Package interop checks that other implementations read what the real binary writes.
package interop

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"tarn/internal/sample"
	"tarn/internal/testenv"
)

// The variables that name a Python with each library.
const (
	pyiceberg    = "TARN_PYICEBERG_PYTHON"
	datasketches = "TARN_DATASKETCHES_PYTHON"
)

// run decodes the JSON output of a command.
func run[T any](t *testing.T, cmd *exec.Cmd) (answer T) {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(out, &answer)
	}
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return answer
}

func tarn[T any](t *testing.T, lake string, args ...string) T {
	t.Helper()
	return run[T](t, exec.Command(testenv.Tarn(t), append(args, "--lake", lake, "--format", "json")...))
}

func python[T any](t *testing.T, variable, script string, request map[string]any) T {
	t.Helper()
	input, err := json.Marshal(request)
	if err != nil {
		t.Fatal(err)
	}
	// Reading the script here lets go test's cache notice when it changes.
	source, err := os.ReadFile(filepath.Join("testdata", script))
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(testenv.Need(t, variable), "-c", string(source))
	cmd.Stdin = bytes.NewReader(input)
	return run[T](t, cmd)
}

// A scan is what pyiceberg sees of a table.
type scan[Row any] struct {
	Version        int
	Types          map[string]string
	Partitions     []string
	Files, Deletes int
	Rows           []Row
}

func scanTable[Row any](t *testing.T, lake, table, filter string) scan[Row] {
	t.Helper()
	shown := tarn[map[string]any](t, lake, "table", "show", table)
	return python[scan[Row]](t, pyiceberg, "scan_table.py", map[string]any{"metadata": shown["metadata_location"], "filter": filter})
}

func writeEvents(t *testing.T, path string, o sample.Options) {
	t.Helper()
	var events bytes.Buffer
	if err := sample.Events(&events, o); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, events.Bytes(), 0o644); err != nil {
		t.Fatal(err)
	}
}
