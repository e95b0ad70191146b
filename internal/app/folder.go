package app

import (
	"context"
	"time"

	"tarn/internal/erase"
)

// folderTasks keep a node's own folder, which the node that does the upkeep cannot reach.
func (n *Node) folderTasks() []task {
	if !n.lake.OwnFolder() {
		return nil
	}
	return []task{
		every(time.Second, "look for erasures", func(ctx context.Context) error { return erase.CleanFolder(ctx, n.lake, true) }),
		every(5*time.Second, "tidy the id index", n.lake.TidyFolder),
		every(time.Hour, "remove old results", n.expireResults),
	}
}
