package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"tarn/internal/app"
	"tarn/internal/query/output"
)

type alertCommand struct {
	List   alertListCommand   `cmd:"" help:"List the alerts, or the findings that one has sent."`
	Check  alertCheckCommand  `cmd:"" help:"Judge the hours that have become complete, and send what is new. A server does this by itself."`
	Remove alertRemoveCommand `cmd:"" help:"Remove an alert, and its record of findings."`
}

type alertListCommand struct {
	Name string `arg:"" optional:"" help:"Show this alert's latest findings."`
}

func (c *alertListCommand) Run(ctx context.Context, g *globals) error {
	return g.with(ctx, app.Open, func(a *app.App) error {
		if c.Name == "" {
			return g.printAlerts(ctx, a)
		}
		alert, err := a.Alert(ctx, c.Name)
		if err != nil {
			return err
		}
		var rows [][]any
		for _, f := range alert.Sent {
			rows = append(rows, append(findingRow(f.Finding), map[bool]string{false: "firing", true: "resolved"}[f.Resolved]))
		}
		return g.print(alert, append(findingColumns(), "status"), rows...)
	})
}

func (g *globals) printAlerts(ctx context.Context, a *app.App) error {
	all, err := a.Alerts(ctx)
	if err != nil {
		return err
	}
	var rows [][]any
	for _, alert := range all {
		status := "ok"
		switch {
		case alert.Problem != "":
			status = "failed: " + alert.Problem
		case alert.Firing():
			status = "firing"
		case alert.Checked.IsZero():
			status = "not checked yet"
		}
		var checked any
		if !alert.Checked.IsZero() {
			checked = alert.Checked
		}
		rows = append(rows, []any{alert.Name, alert.Table, alert.Measure, strings.Join(alert.Filters, " "), cmp.Or(alert.On, "dip, spike"), checked, len(alert.Sent), status})
	}
	return g.print(all, []string{"name", "table", "measure", "filter", "on", "checked", "findings", "status"}, rows...)
}

type alertCheckCommand struct{}

func (alertCheckCommand) Run(ctx context.Context, g *globals) error {
	settings, err := readSettings(g.Config, "alerts")
	if err != nil {
		return err
	}
	return g.with(ctx, app.Open, func(a *app.App) error {
		if all, err := a.Alerts(ctx); err != nil {
			return err
		} else if len(all) > 0 {
			if err := a.CheckAlerts(ctx, "", settings.Alerts); err != nil {
				return err
			}
		}
		return g.printAlerts(ctx, a)
	})
}

type alertRemoveCommand struct {
	Name string `arg:"" help:"The alert."`
	consent
}

func (c *alertRemoveCommand) Run(ctx context.Context, g *globals) error {
	return g.with(ctx, app.Open, func(a *app.App) error {
		doomed, err := a.Alert(ctx, c.Name)
		if err != nil {
			return err
		}
		if err := confirm(fmt.Sprintf("This destroys the alert %s, and its record of findings.", c.Name), c.Yes); err != nil {
			return err
		}
		if err := a.RemoveAlert(ctx, c.Name); err != nil || g.Format == output.Table {
			return err
		}
		return g.print(doomed, []string{"name"}, []any{c.Name})
	})
}

// alertChanges are rows for the report of an apply.
func alertChanges(changes []app.AlertChange) (rows [][]any) {
	for _, c := range changes {
		change := fmt.Sprintf("%s: watch %s in %s", c.Action, c.Measure, c.Table)
		if c.Action == "keep" {
			change = "no change"
		}
		rows = append(rows, []any{"alert " + c.Name, change})
	}
	return rows
}
