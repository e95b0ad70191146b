package cli

import (
	"context"
	"strings"

	"tarn/internal/app"
	"tarn/internal/layout"
	"tarn/internal/schema"
)

type tableCreateCommand struct {
	Table string `arg:"" help:"The new table."`
	As    string `required:"" placeholder:"SELECT" help:"The query whose result it holds."`

	Time  string   `group:"Roles" placeholder:"COL" help:"Column of the event's time, or none for a look-up table."`
	User  string   `group:"Roles" placeholder:"COL" help:"Column of the user id, or none to turn sketches off."`
	App   string   `group:"Roles" placeholder:"COL" help:"Column of the app, or none."`
	Event string   `group:"Roles" placeholder:"COL" help:"Column of the event's name, or none."`
	ID    []string `group:"Roles" placeholder:"COL" help:"Columns that identify a row."`

	Partition []string `group:"Layout" sep:"none" placeholder:"LIST" help:"How files are split: hour, day or month, columns, and bucket(N, column). The default is day."`
	Sort      []string `group:"Layout" sep:"none" placeholder:"LIST" help:"Columns that each file is sorted by, or none. The default is app, event and time."`
	Force     bool     `group:"Layout" help:"Take a partitioning that makes tiny files."`
}

func (c *tableCreateCommand) Validate() error {
	_, err := schema.ParsePartition(strings.Join(c.Partition, ","))
	return err
}

func (c *tableCreateCommand) Run(ctx context.Context, g *globals) error {
	if _, err := schema.TableName(c.Table); err != nil {
		return err
	}
	limitLoadMemory()
	return g.with(ctx, app.Create, func(a *app.App) error {
		created, err := a.CreateTable(ctx, c.As, layout.Result{
			Table: c.Table, Timezone: g.Timezone, Partition: c.Partition, Sort: c.Sort, Force: c.Force,
			Roles: schema.Roles{Time: c.Time, User: c.User, App: c.App, Event: c.Event, ID: strings.Join(c.ID, ",")},
		})
		if err != nil {
			return err
		}
		notef("roles: %s", describeRoles(created.Roles))
		printNotes(created.Notes)
		return g.printTables(created, created.TableSummary)
	})
}
