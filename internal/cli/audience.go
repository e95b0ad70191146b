package cli

import (
	"context"
	"errors"
	"os"
	"strings"

	"tarn/internal/app"
	"tarn/internal/audience"
)

type audienceCommand struct {
	Size audienceSizeCommand `cmd:"" help:"Estimate how many users an audience has, with 95% bounds."`
}

type audienceSizeCommand struct {
	Table      string  `arg:"" help:"The table of events."`
	Definition string  `arg:"" help:"YAML or JSON, inline or as @FILE."`
	Exact      bool    `help:"Count the ids themselves."`
	MaxError   float64 `default:"0.05" help:"Count the ids if the bounds are wider than this share of the estimate."`
	AsOf       string  `placeholder:"DAY" help:"The day on which last ends. The default is today."`
	NoCache    bool    `help:"Reuse no earlier result."`
}

func (audienceSizeCommand) Help() string {
	return "Example:\n\n\ttarn audience size events '{except: [{event: signup, last: 30d}, {event: purchase}]}'"
}

func (c *audienceSizeCommand) Validate() error {
	if c.MaxError < 0 || c.MaxError >= 1 {
		return errors.New("--max-error is a share from 0 to below 1, such as 0.05")
	}
	return nil
}

func (c *audienceSizeCommand) Run(ctx context.Context, g *globals) (err error) {
	text := []byte(c.Definition)
	if path, ok := strings.CutPrefix(c.Definition, "@"); ok {
		if text, err = os.ReadFile(path); err != nil {
			return err
		}
	}
	request := audience.Request{Table: c.Table, Exact: c.Exact || c.MaxError == 0, MaxError: c.MaxError, AsOf: c.AsOf, Timezone: g.Timezone}
	if request.Definition, err = audience.Parse(text); err != nil {
		return err
	}
	return g.with(ctx, app.Open, func(a *app.App) error {
		r, err := a.AudienceSize(ctx, request)
		if err != nil {
			return err
		}
		printNotes(r.Notes)
		return g.print(r, []string{"estimate", "lower", "upper", "exact", "method"}, []any{r.Estimate, r.Lower, r.Upper, r.Exact, string(r.Method)})
	})
}
