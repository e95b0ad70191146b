// Bench generates sample data.
package main

import "github.com/alecthomas/kong"

func main() {
	var cli struct {
		Generate generateCommand `cmd:"" help:"Write sample data to stdout."`
	}
	ctx := kong.Parse(&cli, kong.Name("bench"))
	ctx.FatalIfErrorf(ctx.Run())
}
