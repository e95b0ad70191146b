// Tarn is an event-analytics lakehouse.
package main

import (
	"os"

	"tarn/internal/cli"
	_ "tarn/internal/startup" // for its init
)

func main() { os.Exit(cli.Run(os.Args[1:])) }
