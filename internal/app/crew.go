package app

import (
	"context"

	"tarn/internal/crew"
	"tarn/internal/jobs/member"
)

// crew is the help that a command can expect from the nodes with the role jobs.
func (a *App) crew(ctx context.Context) crew.Crew {
	c := crew.Crew{Lake: a.lake}
	if !a.lake.Shared() {
		return c
	}
	nodes, _ := member.Alive(ctx, a.lake) // it can work alone
	for _, n := range nodes {
		if n.Server && !member.Beside(a.lake, n) {
			c.Nodes++
		}
	}
	return c
}
