package stream

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"log/slog"
	"path"
	"slices"
	"strconv"

	"tarn/internal/storage"
)

const (
	// drainBytes and drainPacks bound one write of a drain, within what Kinesis takes at once.
	drainBytes = 1 << 20
	drainPacks = 200
	// emptyBytes is the size of a new segment: two frames without records.
	emptyBytes = 2 * (headerBytes + 1)
)

// spill is a folder of numbered disk streams of packs, one for each collector that runs on it at the same time.
// It records no progress: a pack that is sent again after a crash counts once, like any other copy.
type spill struct {
	store  storage.Local
	dir    string
	send   func(packs [][]byte) error
	own    *Disk
	writer Appender
	// sent has, for each stream, the position before which all has been sent.
	sent map[string]sequence
}

func openSpill(store storage.Local, dir string, send func([][]byte) error) (_ *spill, err error) {
	s := &spill{store: store, dir: dir, send: send, sent: map[string]sequence{}}
	for slot := 0; ; slot++ {
		s.own = NewDisk(store, path.Join(dir, strconv.Itoa(slot)))
		if s.writer, err = s.own.Writer(); !errors.Is(err, storage.ErrLocked) {
			return s, err
		}
	}
}

// SpilledBytes is the size of the spills under dir that hold anything.
func SpilledBytes(store storage.Local, dir string) (total int64) {
	entries, _ := store.List(dir) // a disk that fails shows in Ready
	for _, entry := range entries {
		if entry.Size > emptyBytes {
			total += entry.Size
		}
	}
	return total
}

func (s *spill) waiting() int64 { return SpilledBytes(s.store, s.own.dir) }

// drainAll drains its own stream, and those that no process writes to.
func (s *spill) drainAll(ctx context.Context) {
	entries, err := s.store.List(s.dir)
	var dirs []string
	for _, entry := range entries {
		if entry.Size > emptyBytes {
			dirs = append(dirs, path.Dir(entry.Name))
		}
	}
	for _, dir := range slices.Compact(dirs) {
		err = errors.Join(err, s.drain(ctx, NewDisk(s.store, dir)))
	}
	if err != nil && ctx.Err() == nil && !errors.Is(err, errNoStream) {
		slog.Warn("could not drain the spill", "error", err)
	}
}

func (s *spill) drain(ctx context.Context, d *Disk) error {
	if d.dir != s.own.dir {
		adopted, err := d.Writer()
		if errors.Is(err, storage.ErrLocked) {
			return nil
		} else if err != nil {
			return err
		}
		defer adopted.Close()
	}
	// Only a segment that has a successor can be removed. Sending comes first, so that a full disk gets room for one.
	if err := s.forward(ctx, d); err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, stallTime)
	defer cancel()
	if err := d.closeSegment(limited); err != nil {
		return err
	}
	return s.forward(ctx, d)
}

// forward sends what a stream holds, and removes the segments that it has sent.
func (s *spill) forward(ctx context.Context, d *Disk) error {
	reader := &diskReader{disk: d, next: s.sent[d.dir]}
	defer reader.Close()
	for more := true; more; {
		var packs [][]byte
		for size := 0; more && size < drainBytes && len(packs) < drainPacks; {
			records, err := reader.available()
			if loss, ok := errors.AsType[*Loss](err); ok {
				if !loss.Trimmed { // else another process has drained them
					slog.Error("the spill has lost events", "error", loss)
				}
				continue
			} else if err != nil {
				return err
			}
			for _, record := range records {
				packs, size = append(packs, bytes.Clone(record.Data)), size+len(record.Data)
			}
			more = len(records) > 0
		}
		for some := range slices.Chunk(packs, 2*drainPacks) {
			if err := s.send(some); err != nil {
				return err
			}
		}
		s.sent[d.dir] = reader.next
		if err := cmp.Or(d.Trim(ctx, DiskPartition, reader.next.position()), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}
