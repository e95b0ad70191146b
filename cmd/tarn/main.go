// Tarn is an event-analytics lakehouse.
package main

import (
	"os"

	"tarn/internal/cli"
)

func main() { os.Exit(cli.Run(os.Args[1:])) }
