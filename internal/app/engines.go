package app

import (
	"context"
	"errors"

	"tarn/internal/engine/remote"
)

// Engines names the engines that are set up, with the embedded one first.
func (a *App) Engines() []string { return a.lake.Services().Engines.Available() }

// checkEngines asks the engines that the node's roles may need. Collectors and ingesters start without them.
func (n *Node) checkEngines(ctx context.Context) error {
	if !n.Has(QueryRole) && !n.Has(JobsRole) {
		return nil
	}
	for _, name := range n.Engines()[1:] {
		e, err := n.lake.Services().Engines.Open(name)
		if err == nil {
			err = e.Check(ctx)
			fault, ok := errors.AsType[*remote.Error](err)
			err = n.admit(ctx, e.Fingerprint, err, ok && fault.Down)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
