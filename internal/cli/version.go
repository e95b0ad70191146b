package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"tarn/internal/state"
)

// version is what --version prints. The go command takes Tarn's own from git: a tag, or else the commit.
func version() string {
	tarn := "(devel)"
	if build, ok := debug.ReadBuildInfo(); ok {
		tarn = build.Main.Version
	}
	return fmt.Sprintf("tarn %s, lake format %d, %s %s/%s", tarn, state.FormatVersion, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
