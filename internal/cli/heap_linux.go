package cli

// #include <malloc.h>
import "C"

import "time"

// keepHeapTrimmed is for processes that live long. Each of glibc's arenas would else stay as large as DuckDB has ever
// made it, and their sum would creep up for hours.
func keepHeapTrimmed() {
	for range time.Tick(30 * time.Second) {
		C.malloc_trim(0)
	}
}
