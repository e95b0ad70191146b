package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"tarn/internal/advisor"
	"tarn/internal/jobs"
	"tarn/internal/lake"
	"tarn/internal/rollup"
)

// Tuned has a report for each table that has something to say.
type Tuned struct {
	Tables []advisor.Report `json:"tables"`
	DryRun bool             `json:"dry_run"`
}

// Tune runs the advisor on a table, or with no name on all, and waits for its rollups.
func (a *App) Tune(ctx context.Context, table string, o advisor.Options) (Tuned, error) {
	tuned := Tuned{Tables: []advisor.Report{}, DryRun: o.DryRun}
	names, err := a.lake.Tables(ctx)
	if names = slices.DeleteFunc(names, func(name string) bool { return !rollup.Possible(name) }); table != "" {
		if names = []string{table}; !rollup.Possible(strings.ToLower(table)) {
			return tuned, fmt.Errorf("the table %s is one of Tarn's own, so it can have no rollup", table)
		}
	}
	for _, name := range names {
		report, failure := advisor.Tune(ctx, a.lake, a.engine, name, time.Now(), o)
		if err = errors.Join(err, failure); len(report.Decisions) > 0 {
			tuned.Tables = append(tuned.Tables, report)
		}
	}
	return tuned, err
}

// RollupSettings say how a server tunes.
type RollupSettings struct {
	Automatic bool     `yaml:"automatic" help:"Build and retire rollups by the logged queries."`
	Budget    float64  `yaml:"budget" help:"The percentage of each table's size that those may take."`
	Idle      Duration `yaml:"idle" help:"How long one may go unused before it is retired."`
}

func defaultRollupSettings() RollupSettings {
	return RollupSettings{Automatic: true, Budget: 100 * advisor.DefaultBudget, Idle: Duration(advisor.DefaultIdle)}
}

// Validate names the setting that cannot work.
func (s RollupSettings) Validate() error {
	if s.Budget > 0 && s.Budget <= 100 {
		return nil
	}
	return errors.New("rollups.budget is a percentage, above 0 and up to 100")
}

// Options are the advisor's.
func (s RollupSettings) Options() advisor.Options {
	return advisor.Options{Budget: s.Budget / 100, Idle: time.Duration(s.Idle)}
}

// TuningOptions are those of the node's settings.
func (n *Node) TuningOptions() advisor.Options { return n.settings.Rollups.Options() }

const (
	// tuningPause lets a dashboard's queries gather, and tuningPeriod is how often the unused are looked for.
	tuningPause  = 20 * time.Second
	tuningPeriod = time.Hour
	// repeatedRuns is how often a server must have been asked something to build for it.
	repeatedRuns = 2
)

func (n *Node) tuneDuty() jobs.Duty {
	t := &tuner{app: n.App, settings: n.settings.Rollups}
	return jobs.Duty{Name: "tune", Every: 5 * time.Second, Heavy: true, Wanted: t.wanted, Work: t.work}
}

type tuner struct {
	app      *App
	settings RollupSettings
	// situations are those in which each table was last tuned.
	situations sync.Map
}

func (t *tuner) options() advisor.Options {
	o := t.settings.Options()
	o.MinRuns = repeatedRuns
	return o
}

func (t *tuner) wanted(ctx context.Context, table *lake.Table, last jobs.Last, now time.Time) (bool, error) {
	if !t.settings.Automatic || !rollup.Possible(table.Name) || now.Sub(last.Done) < tuningPause {
		return false, nil
	}
	situation, err := advisor.Situation(ctx, t.app.lake, table, now, t.options())
	if before, _ := t.situations.Load(table.Name); err != nil || situation != "" && situation != before {
		return err == nil, err
	}
	if now.Sub(last.Done) < tuningPeriod {
		return false, nil
	}
	rollups, err := rollup.List(ctx, t.app.lake, table.Name)
	return situation != "" || slices.ContainsFunc(rollups, func(r rollup.Rollup) bool { return r.Automatic }), err
}

func (t *tuner) work(ctx context.Context, table *lake.Table, now time.Time) error {
	situation, err := advisor.Situation(ctx, t.app.lake, table, now, t.options())
	if err != nil {
		return err
	}
	report, err := advisor.Tune(ctx, t.app.lake, t.app.engine, table.Name, now, t.options())
	for _, d := range report.Decisions {
		if d.Action == advisor.Built || d.Action == advisor.Retired {
			slog.Info(string(d.Action)+" a rollup", "name", d.Name, "definition", d.Definition.String(), "reason", d.Reason)
		}
	}
	if err == nil {
		t.situations.Store(table.Name, situation)
	}
	return err
}
