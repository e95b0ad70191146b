package verify

import (
	"context"
	"fmt"
	"time"

	"tarn/internal/stream"
)

func (c *check) database(ctx context.Context) error {
	problem, err := c.Lake.DB().Check(ctx)
	if problem != "" {
		c.add(Finding{
			File: "tarn.db", Kind: Database, Problem: problem, Lost: "some of the catalog, keys, definitions and jobs",
			Fix: "stop every tarn, and restore a backup; without one, the sqlite3 shell's .recover copies what is left to a new tarn.db",
		})
	}
	return err
}

func (c *check) stream(ctx context.Context) error {
	ingested := func() (stream.Position, error) {
		position, err := c.Lake.DB().Ingested(ctx, stream.DiskPartition)
		return stream.Position(position), err
	}
	before, err := ingested()
	if err != nil {
		return err
	}
	found, err := c.Stream.Check(ctx, before)
	if err != nil {
		return err
	}
	after, err := ingested()
	for _, d := range found {
		f := Finding{
			File: d.Name, Kind: Stream, Problem: fmt.Sprintf("the requests %s to %s are damaged or missing", d.First, d.Last),
			Lost: "their events", Fix: "put the file back from a backup, or have the senders repeat them; a server passes over them, and then removes the file",
		}
		if d.Last <= after {
			if d.Trimmed { // by a server, since the first look
				continue
			}
			f.Lost = "their events, unless the tables and the archive took them before the damage"
		}
		c.add(f)
	}
	return err
}

func (c *check) archive(ctx context.Context) error {
	usage, found, err := c.Archive.Check(ctx)
	c.Files, c.Bytes = c.Files+usage.Files, c.Bytes+usage.Bytes
	for _, d := range found {
		c.add(Finding{
			File: d.Name, Kind: Archive, Problem: d.Cause.Error(), Fix: restoreOrRepair,
			Lost: "no rows, but the archive's copy of events that arrived about " + d.Hour.UTC().Format(time.RFC3339) + ", which a replay would need",
			mend: func(ctx context.Context) error { return c.Archive.Discard(ctx, d) },
		})
	}
	return err
}
