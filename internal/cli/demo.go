package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"tarn/internal/app"
	"tarn/internal/demo"
	"tarn/internal/query/output"
	"tarn/internal/server"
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
	dir, remove, err := demo.NewFolder()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, remove()) }()
	limitLoadMemory()
	own := globals{Lake: filepath.Join(dir, "lake"), Format: g.Format}
	return own.with(ctx, app.Create, func(a *app.App) (err error) {
		notef("Generating %d days of app events and ad auctions…", c.Days)
		d, err := demo.Fill(ctx, a, dir, c.Days)
		if err != nil {
			return err
		}
		self, err := os.Executable()
		if err != nil {
			return err
		}
		node, err := a.Start(ctx, []app.Role{app.CollectRole, app.IngestRole, app.QueryRole, app.JobsRole}, settings, []string{self, "worker", "--config", os.DevNull})
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, node.Close()) }()
		s, err := server.Listen(node, settings)
		if err != nil {
			return err
		}
		ready := demoReady{URL: s.URL, Key: d.Key, Lake: own.Lake}
		if g.Format == output.Table {
			fmt.Println(ready.URL, ready.Key, ready.Lake, d.Dip.From.Format(time.DateOnly))
		} else if err := g.print(ready, []string{"url", "key", "lake"}, []any{ready.URL, ready.Key, ready.Lake}); err != nil {
			return err
		}
		var traffic sync.WaitGroup
		defer traffic.Wait()
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		traffic.Go(func() { d.Flow(ctx, s.URL) })
		return s.Serve(ctx)
	})
}
