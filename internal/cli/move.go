package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/dustin/go-humanize"

	"tarn/internal/app"
	"tarn/internal/transfer"
)

type moveCommand struct {
	From       string `placeholder:"DIR" help:"The folder that the lake has now. The default is --lake."`
	FromConfig string `placeholder:"FILE" help:"The settings that it has now. Without any, all of it is in its folder."`
}

func (moveCommand) Help() string {
	return "The lake goes to the storage, database and catalog of tarn.yaml, with its history, keys, jobs, stream and archive. " +
		"Stop its servers first. The old lake is kept, and a move that was stopped goes on when it is repeated."
}

func (c *moveCommand) Run(ctx context.Context, g *globals) error {
	services, err := readServices(cmp.Or(c.FromConfig, os.DevNull))
	if err != nil {
		return err
	}
	from := transfer.Place{Dir: cmp.Or(c.From, g.Lake), Services: services}
	return g.transfer(func(tally *transfer.Tally) (transfer.Result, error) {
		result, err := transfer.Move(ctx, from, transfer.Place{Dir: g.Lake, Services: g.services}, tally)
		if errors.Is(err, transfer.ErrThere) {
			notef("note: %v", err)
			return result, nil
		} else if err == nil {
			notef("note: the old lake is kept in %s. Nothing updates it, not even `tarn forget`: remove it once you trust the new one", result.Kept)
		}
		return result, err
	})
}

type backupCommand struct {
	Target string `arg:"" placeholder:"DIR|s3://…" help:"A new folder, or a new prefix on S3."`
}

func (backupCommand) Help() string {
	return "Servers and other commands may go on running. The backup has all that was acknowledged before it began. " +
		"One that was stopped goes on when it is repeated."
}

func (c *backupCommand) Run(ctx context.Context, g *globals) error {
	return g.with(ctx, app.Open, func(a *app.App) error {
		return g.transfer(func(tally *transfer.Tally) (transfer.Result, error) { return a.Backup(ctx, c.Target, tally) })
	})
}

type restoreCommand struct {
	Backup string `arg:"" placeholder:"DIR|s3://…" help:"What tarn backup has made."`
}

func (restoreCommand) Help() string {
	return "The lake is made in --lake, and in the storage, database and catalog of tarn.yaml. None of them may hold a lake."
}

func (c *restoreCommand) Run(ctx context.Context, g *globals) error {
	return g.transfer(func(tally *transfer.Tally) (transfer.Result, error) {
		return transfer.Restore(ctx, c.Backup, transfer.Place{Dir: g.Lake, Services: g.services}, tally)
	})
}

// transfer runs a copy, says every few seconds how far it has come, and prints its result.
func (g *globals) transfer(run func(*transfer.Tally) (transfer.Result, error)) error {
	tally, done := &transfer.Tally{}, make(chan struct{})
	go func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(5 * time.Second):
				notef("%d files and %s so far", tally.Files.Load(), humanize.Bytes(uint64(tally.Bytes.Load())))
			}
		}
	}()
	r, err := run(tally)
	if close(done); err != nil {
		return err
	}
	return g.print(r, []string{"location", "tables", "rows", "files", "bytes"}, []any{r.Location, r.Tables, r.Rows, r.Files, r.Bytes})
}
