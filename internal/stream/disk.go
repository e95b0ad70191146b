package stream

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"tarn/internal/storage"
)

// DiskPartition is the only partition of a Disk.
const DiskPartition = "0"

// Disk is the embedded stream. Any number of processes may read and trim it while one writes.
type Disk struct {
	store storage.Local
	dir   string
	// SegmentBytes is the size at which the writer begins a new file, and so the unit of trimming.
	SegmentBytes int64
	// SegmentAge ends a file sooner, so that a quiet stream does not keep what privacy rules leave out elsewhere.
	SegmentAge time.Duration
}

// NewDisk returns the stream in a folder of store. The folder is made by the first writer.
func NewDisk(store storage.Local, dir string) *Disk {
	return &Disk{store: store, dir: dir, SegmentBytes: 64 << 20, SegmentAge: 10 * time.Minute}
}

// Partitions implements Source.
func (d *Disk) Partitions(context.Context) ([]string, error) { return []string{DiskPartition}, nil }

func locate(partition string, p Position) (sequence, error) {
	if partition != DiskPartition {
		return 0, fmt.Errorf("the disk stream has no partition %q", partition)
	}
	return parsePosition(p)
}

// Read implements Source.
func (d *Disk) Read(_ context.Context, partition string, from Position) (Reader, error) {
	next, err := locate(partition, from)
	if err != nil {
		return nil, err
	}
	return &diskReader{disk: d, next: next}, nil
}

// Last implements Source.
func (d *Disk) Last(ctx context.Context, partition string) (Position, error) {
	if _, err := locate(partition, ""); err != nil {
		return "", err
	}
	all, err := d.visibleSegments()
	if err != nil || len(all) == 0 {
		return "", err
	}
	s, err := d.scan(all[len(all)-1])
	if errors.Is(err, fs.ErrNotExist) { // there is a newer one by now
		return d.Last(ctx, partition)
	} else if err != nil {
		return "", err
	}
	defer s.file.Close()
	if err := s.skipVouched(); err != nil || s.end() == 0 {
		return "", err
	}
	return (s.end() - 1).position(), nil
}

// Trim implements Source. It removes whole segments, and never the newest, which carries the numbering on.
func (d *Disk) Trim(_ context.Context, partition string, keep Position) error {
	bound, err := locate(partition, keep)
	if err != nil {
		return err
	}
	all, err := d.segments()
	if err != nil {
		return err
	}
	oldest := 0
	for i, s := range all {
		if s.size > 0 && s.prior <= bound {
			oldest = i
		}
	}
	for _, s := range all[:oldest] {
		if err := d.store.Remove(s.name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// Bytes is the space that the stream takes.
func (d *Disk) Bytes() (total int64, err error) {
	all, err := d.segments()
	for _, s := range all {
		total += s.size
	}
	return total, err
}
