package app

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"tarn/internal/decode"
	"tarn/internal/stream"
)

// Cursor is how far a consumer has come in each partition. It is at the start of those that it lacks.
type Cursor map[string]decode.Position

func (c Cursor) in(partition string) decode.Position {
	at := c[partition]
	at.Partition = partition
	return at
}

// String is the positions, with commas between them.
func (c Cursor) String() string {
	var parts []string
	for _, partition := range slices.Sorted(maps.Keys(c)) {
		parts = append(parts, c[partition].String())
	}
	return strings.Join(parts, ",")
}

func parseCursor(text string) (Cursor, error) {
	c := Cursor{}
	for part := range strings.SplitSeq(text, ",") {
		at, err := decode.ParsePosition(part)
		if err != nil {
			return nil, err
		}
		c[at.Partition] = at
	}
	return c, nil
}

// The places to start that are no positions.
const (
	FromNow   = "now"
	FromStart = "start" // of the archive
)

// archivedOfRemotes has each partition's last archived record, where a remote stream may have forgotten it.
func (a *App) archivedOfRemotes() (map[string]stream.Position, error) {
	if !a.SharesStreams() {
		return nil, nil
	}
	usage, err := a.archive().Usage()
	return usage.Last, err
}

// end follows all events. Beside an error, it has the partitions that could be asked.
func (a *App) end(ctx context.Context) (Cursor, error) {
	archived, err := a.archivedOfRemotes()
	if err != nil {
		return nil, err
	}
	end := Cursor{}
	for partition, last := range archived {
		end[partition] = decode.EndOf(partition, last)
	}
	var mu sync.Mutex
	return end, a.eachPartition(ctx, func(partition string) error {
		last, err := a.stream().Last(ctx, partition)
		mu.Lock()
		defer mu.Unlock()
		end[partition] = decode.EndOf(partition, max(last, archived[partition]))
		return err
	})
}

// TailPosition reads where a tail should start: after a cursor, FromStart or FromNow.
func (a *App) TailPosition(ctx context.Context, from string) (Cursor, error) {
	if from == FromStart {
		return Cursor{stream.DiskPartition: {Partition: stream.DiskPartition}}, nil
	}
	end, err := a.end(ctx)
	if err != nil || from == FromNow {
		return end, err
	}
	after, err := parseCursor(from)
	if err != nil {
		return nil, &Refusal{Invalid, err.Error()}
	}
	for partition, at := range after {
		reader, err := a.stream().Read(ctx, partition, at.Record)
		if err == nil {
			err = reader.Close()
		} else if errors.Is(err, stream.ErrNoPartition) && a.SharesStreams() { // it has expired
			err = nil
		}
		if err != nil || at.Record > end[partition].Record {
			return nil, &Refusal{Invalid, fmt.Sprintf("%q is no position in this lake's stream", at)}
		}
	}
	return after, nil
}
