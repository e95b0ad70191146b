// Package startup puts off the next garbage collection until the heap has about 60 MB. A small command would run
// five by then, for a tenth of its time. It imports little, so that it is initialized before most libraries are.
package startup

import (
	"runtime"
	"runtime/debug"
)

func init() {
	usual := debug.SetGCPercent(1500)
	runtime.AddCleanup(new(*byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
}
