package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"runtime/debug"

	"tarn/internal/app"
	"tarn/internal/query/output"
	"tarn/internal/server"
	"tarn/internal/web"
)

type serveCommand struct {
	Listen  string     `placeholder:"ADDR" help:"The address. The default is 127.0.0.1:8420, and port 0 takes a free one."`
	Roles   []app.Role `default:"collect,ingest,query,jobs" enum:"collect,ingest,query,jobs" help:"What this process does."`
	TLSCert string     `name:"tls-cert" and:"tls" placeholder:"FILE" help:"Serve HTTPS with this PEM certificate."`
	TLSKey  string     `name:"tls-key" and:"tls" placeholder:"FILE" help:"The certificate's PEM key."`
}

func (c *serveCommand) Validate() error {
	if len(c.Roles) == 0 {
		return errors.New("--roles needs at least one role")
	}
	return nil
}

// serveMemory is where the garbage collector starts to work harder. With the engine that compacts, a server stays under 1 GB.
const serveMemory = 512 << 20

func (c *serveCommand) Run(ctx context.Context, g *globals) error {
	settings, err := readSettings(g.Config)
	if err != nil {
		return err
	}
	settings.Listen = cmp.Or(c.Listen, settings.Listen, app.DefaultSettings().Listen) // an empty one would mean every interface
	settings.TLS.Cert, settings.TLS.Key = cmp.Or(c.TLSCert, settings.TLS.Cert), cmp.Or(c.TLSKey, settings.TLS.Key)
	return g.with(ctx, app.Create, func(a *app.App) error {
		return serve(ctx, a, c.Roles, settings, func(_ *app.Node, s *server.Server) error { return announce(ctx, g, a, s) })
	})
}

func announce(ctx context.Context, g *globals, a *app.App, s *server.Server) error {
	notef("listening on %s", s.URL)
	if keys, err := a.Keys(ctx); err == nil && len(keys) == 0 {
		notef("note: every request needs a key, and there is none: `tarn key create --role write` makes one")
	}
	if g.Format == output.Table {
		return nil
	}
	return g.print(map[string]string{"url": s.URL}, []string{"url"}, []any{s.URL})
}

// serve works until ctx ends. It calls listening before it answers the first request.
func serve(ctx context.Context, a *app.App, roles []app.Role, settings app.Settings, listening func(*app.Node, *server.Server) error) (err error) {
	debug.SetMemoryLimit(min(serveMemory, debug.SetMemoryLimit(-1)))
	self, err := os.Executable()
	if err != nil {
		return err
	}
	node, err := a.Start(ctx, roles, settings, []string{self, "worker", "--config", os.DevNull})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, node.Close()) }()
	s, err := server.Listen(node, settings)
	if err != nil {
		return err
	}
	s.Pages = web.New(node)
	if err := listening(node, s); err != nil {
		return err
	}
	return s.Serve(ctx)
}

// workerCommand is how a server starts the processes that run its queries.
type workerCommand struct{}

func (workerCommand) Run() error { return app.Work(os.Stdin, os.Stdout) }
