package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"tarn/internal/app"
	"tarn/internal/demo"
	"tarn/internal/query/output"
	"tarn/internal/server"
	"tarn/internal/web"
)

type demoCommand struct {
	Listen string `placeholder:"ADDR" help:"The address. The default is 127.0.0.1:8420, and port 0 takes a free one."`
	Days   int    `default:"90" help:"Days of history, from 1 to 365."`
}

func (demoCommand) Help() string {
	return "The demo has a temporary lake, which it removes when it ends. It uses neither --lake nor tarn.yaml."
}

// Validate is called by kong, which makes its errors those of wrong usage.
func (c *demoCommand) Validate() error {
	if c.Days < 1 || c.Days > 365 {
		return errors.New("--days must be from 1 to 365")
	}
	return nil
}

// demoReady is what a script needs to use a running demo.
type demoReady struct {
	URL  string `json:"url"`
	Link string `json:"link"`
	Key  string `json:"key"`
	Lake string `json:"lake"`
}

func (c *demoCommand) Run(ctx context.Context, g *globals) (err error) {
	settings := app.DefaultSettings()
	if c.Listen != "" {
		settings.Listen = c.Listen
	}
	// Nobody should wait for the data only to learn that the port is taken.
	trial, err := net.Listen("tcp", settings.Listen)
	if err != nil {
		return fmt.Errorf("%w: --listen chooses another address, such as 127.0.0.1:0 for any free port", err)
	}
	_ = trial.Close()
	ctx, ignore := signal.NotifyContext(ctx, syscall.SIGHUP) // a closed terminal leaves nothing behind either
	defer ignore()
	dir, remove, err := demo.NewFolder()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, remove()) }()
	limitLoadMemory()
	own := globals{Lake: filepath.Join(dir, "lake"), Format: g.Format}
	return own.with(ctx, app.Create, func(a *app.App) error {
		notef("Generating %d days of app events and ad auctions…", c.Days)
		d, err := demo.Fill(ctx, a, dir, c.Days)
		if err != nil {
			return err
		}
		var traffic sync.WaitGroup
		defer traffic.Wait()
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		roles := []app.Role{app.CollectRole, app.IngestRole, app.QueryRole, app.JobsRole}
		return serve(ctx, a, roles, settings, func(node *app.Node, s *server.Server) error {
			code, err := node.SignInCode(ctx, d.Admin.ID)
			if err != nil {
				return err
			}
			traffic.Go(func() { d.Flow(ctx, s.URL) })
			return printDemo(g, demoReady{URL: s.URL, Link: web.SignInLink(s.URL, code), Key: d.Admin.Token, Lake: own.Lake}, d.Dip.From)
		})
	})
}

const demoWelcome = `
Open this link. It signs you in, once:

  %s

Build an audience, explore the spend, and find out what happened to the auctions on %s.

  To sign in again, use the key   %s
  To try the command line, add    --lake %s

Ctrl-C ends the demo and removes its data.
`

func printDemo(g *globals, r demoReady, dip time.Time) error {
	if g.Format != output.Table {
		return g.print(r, []string{"url", "link", "key", "lake"}, []any{r.URL, r.Link, r.Key, r.Lake})
	}
	_, err := fmt.Printf(demoWelcome, r.Link, dip.Format("Monday, January 2"), r.Key, r.Lake)
	return err
}
