// Package cli is the tarn command. It has one file for each subcommand.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"tarn/internal/app"
	"tarn/internal/lake"
	"tarn/internal/query/output"
	"tarn/internal/schema"
)

// The exit statuses.
const (
	exitDone     = 0
	exitFailed   = 1
	exitUsage    = 2
	exitSetAside = 3
)

// errSetAside ends a command that is done, but has reported rows that it set aside.
var errSetAside = errors.New("some rows were set aside")

// globals are the options of every command.
type globals struct {
	Lake     string        `help:"Folder of the data." env:"TARN_LAKE" default:"./tarn-data" placeholder:"DIR"`
	Config   string        `help:"Process settings. The default is ./tarn.yaml, if there is one." placeholder:"FILE" env:"TARN_CONFIG"`
	Format   output.Format `help:"Format of the result: table, json or csv." enum:"table,json,csv" default:"table"`
	Timezone string        `help:"Zone of calendar days, such as Europe/Oslo. A new table keeps it." placeholder:"ZONE"`

	services lake.Services
}

type commands struct {
	globals
	Version kong.VersionFlag `help:"Print the version."`

	Demo        demoCommand        `cmd:"" help:"Try the web pages on generated data, with live traffic."`
	Load        loadCommand        `cmd:"" help:"Load JSON, CSV or Parquet files into a table."`
	Apply       applyCommand       `cmd:"" help:"Check a file of definitions, show what changes, and store them."`
	SQL         sqlCommand         `cmd:"" name:"sql" help:"Run one SELECT."`
	Rollup      rollupCommand      `cmd:"" help:"List, build and drop the summaries that make SQL fast."`
	Audience    audienceCommand    `cmd:"" help:"Count the users who did something."`
	Sketch      sketchCommand      `cmd:"" help:"Backfill, import, export and keep sketches."`
	Table       tableCommand       `cmd:"" help:"List, describe, roll back and drop tables."`
	Source      sourceCommand      `cmd:"" help:"List, poll and remove the folders and S3 prefixes that load by themselves."`
	Attribution attributionCommand `cmd:"" help:"List and remove the rules by which late rows, such as clicks, update earlier ones."`
	Job         jobCommand         `cmd:"" help:"List, inspect, backfill and stop scheduled jobs."`
	Anomalies   anomaliesCommand   `cmd:"" help:"Find the dips and spikes of a measure, and what explains them."`
	Alert       alertCommand       `cmd:"" help:"List, check and remove the alerts that send anomalies to a webhook."`
	Replay      replayCommand      `cmd:"" help:"Bring archived events into the tables that lack them."`
	Forget      forgetCommand      `cmd:"" help:"Remove people from every table, the stream and the archive, and keep them out."`
	Suppress    suppressCommand    `cmd:"" help:"Keep people's new events out, as an opt-out does."`
	Serve       serveCommand       `cmd:"" help:"Take live events and answer questions over HTTP."`
	Key         keyCommand         `cmd:"" help:"Create, list and revoke the keys of the HTTP routes."`
	Tail        tailCommand        `cmd:"" help:"Print live events as they arrive."`
	Status      statusCommand      `cmd:"" help:"Show rates, rejects, lag and disk."`
	Verify      verifyCommand      `cmd:"" help:"Check every stored file, and build damaged derived data again."`
	Doctor      doctorCommand      `cmd:"" help:"Find problems in the layout of tables, or of any folder of data, and say how to fix them."`
	Backup      backupCommand      `cmd:"" help:"Copy the lake to a folder or S3, also while it serves."`
	Restore     restoreCommand     `cmd:"" help:"Make a lake of a backup."`
	Move        moveCommand        `cmd:"" help:"Take the lake to the storage, database and catalog of tarn.yaml."`
	Completion  completionCommand  `cmd:"" help:"Print the script with which a shell completes tarn's commands."`
	Complete    completeCommand    `cmd:"" hidden:""`
	Worker      workerCommand      `cmd:"" hidden:""`
}

// Validate is called by kong, which makes its errors those of wrong usage.
func (c *commands) Validate() error {
	_, err := schema.Zone(c.Timezone)
	return err
}

// Run runs a command line and returns its exit status.
func Run(args []string) int {
	var c commands
	command, err := newParser(&c).Parse(withFlags(args))
	if err != nil {
		notef("tarn: %v\nSee `%s --help`.", err, commandOf(err))
		return exitUsage
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal kills
	command.BindTo(ctx, (*context.Context)(nil))
	if command.Command() == "demo" {
		c.Config = os.DevNull // it has a lake of its own, whatever tarn.yaml says
	}
	if c.services, err = readServices(c.Config); err == nil {
		err = command.Run(&c.globals)
	}
	switch {
	case err == nil:
		return exitDone
	case errors.Is(err, errSetAside):
		return exitSetAside
	case ctx.Err() != nil:
		notef("tarn: interrupted")
	default:
		notef("tarn: %v", err)
	}
	return exitFailed
}

// with runs use on the lake, as open gives it.
func (g *globals) with(ctx context.Context, open func(context.Context, string, ...lake.Option) (*app.App, error), use func(*app.App) error) error {
	a, err := open(ctx, g.Lake, lake.With(g.services))
	if err != nil {
		return fmt.Errorf("open the lake in %s: %w", g.Lake, err)
	}
	defer a.Close()
	if err := a.TakeRoot(ctx); err != nil {
		notef("note: other engines may still read the folder that this lake had before: %v", err)
	}
	a.FinishUndos(ctx)
	if err = use(a); err != nil && !errors.Is(err, errSetAside) {
		return errors.Join(err, a.Unmake(context.WithoutCancel(ctx)))
	}
	return err
}
