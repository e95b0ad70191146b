package app

import "context"

// Engines names the engines that are set up, with the embedded one first.
func (a *App) Engines() []string { return a.lake.Services().Engines.Available() }

// checkEngines asks the engines that the node's roles may need. Collectors and ingesters start without them.
func (n *Node) checkEngines(ctx context.Context) error {
	if !n.Has(QueryRole) && !n.Has(JobsRole) {
		return nil
	}
	return n.lake.Services().Engines.Check(ctx)
}
