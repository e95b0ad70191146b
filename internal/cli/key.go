package cli

import (
	"context"

	"tarn/internal/app"
	"tarn/internal/state"
)

type keyCommand struct {
	Create keyCreateCommand `cmd:"" help:"Make a key."`
	List   keyListCommand   `cmd:"" help:"List the keys. Only write keys, which are public, are shown."`
	Revoke keyRevokeCommand `cmd:"" help:"End a key. Running servers refuse it within a second."`
}

type keyCreateCommand struct {
	Role    state.Role `required:"" enum:"write,read,admin" help:"write sends events; read asks questions; admin also sees rejects."`
	App     string     `placeholder:"NAME" help:"The app_id of a write key's events, or the only app that a read key sees."`
	Table   string     `placeholder:"NAME" help:"A write key's table (default events), or the only table that a read key sees."`
	NoSpill bool       `help:"Answer 503 unless Kafka or Kinesis has acknowledged a request, instead of keeping it on the collector's disk."`
}

func (c *keyCreateCommand) Run(ctx context.Context, g *globals) error {
	return g.with(ctx, app.Create, func(a *app.App) error {
		key, err := a.CreateKey(ctx, state.Key{Role: c.Role, App: c.App, Table: c.Table, NoSpill: c.NoSpill})
		if err != nil {
			return err
		}
		if key.Role != state.WriteRole {
			notef("note: this key is secret, and cannot be shown again")
		}
		return g.print(key, []string{"id", "key"}, []any{key.ID, key.Token})
	})
}

type keyListCommand struct{}

func (keyListCommand) Run(ctx context.Context, g *globals) error {
	return g.with(ctx, app.Open, func(a *app.App) error {
		keys, err := a.Keys(ctx)
		if err != nil {
			return err
		}
		var rows [][]any
		for _, k := range keys {
			rows = append(rows, []any{k.ID, string(k.Role), k.App, k.Table, k.Created, !k.Revoked.IsZero(), k.Token})
		}
		return g.print(keys, []string{"id", "role", "app", "table", "created_at", "revoked", "key"}, rows...)
	})
}

type keyRevokeCommand struct {
	ID string `arg:"" help:"The key's id, as tarn key list shows it."`
}

func (c *keyRevokeCommand) Run(ctx context.Context, g *globals) error {
	return g.with(ctx, app.Open, func(a *app.App) error {
		if err := a.RevokeKey(ctx, c.ID); err != nil {
			return err
		}
		return g.print(map[string]any{"id": c.ID, "revoked": true}, []string{"id", "revoked"}, []any{c.ID, true})
	})
}
