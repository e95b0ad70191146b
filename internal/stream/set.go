package stream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
)

// Set is all of a lake's streams as one Source.
type Set struct {
	Disk    *Disk
	Remotes []*Remote
}

// NewSet takes the URLs of the setting streams. It connects to none of them.
func NewSet(disk *Disk, urls []string, needs Needs) (*Set, error) {
	s := &Set{Disk: disk}
	for i, url := range urls {
		setting := fmt.Sprintf("streams[%d]", i)
		address, err := ParseAddress(url)
		if err != nil {
			s.Close()
			return nil, fmt.Errorf("%s: %w", setting, err)
		}
		r, err := NewRemote(setting, address, needs)
		if err != nil {
			s.Close()
			return nil, err
		}
		s.Remotes = append(s.Remotes, r)
	}
	return s, nil
}

// Partitions implements Source. Beside the errors of some streams, it gives the partitions of the others. The disk
// stream counts beside remote ones if it was ever used, so that a move to them leaves no event behind.
func (s *Set) Partitions(ctx context.Context) ([]string, error) {
	if len(s.Remotes) == 0 {
		return s.Disk.Partitions(ctx)
	}
	lists, errs := make([][]string, len(s.Remotes)), make([]error, len(s.Remotes))
	var all sync.WaitGroup
	for i, r := range s.Remotes {
		all.Go(func() { lists[i], errs[i] = r.Partitions(ctx) })
	}
	all.Wait()
	size, err := s.Disk.Bytes()
	if size > 0 {
		lists = append(lists, []string{DiskPartition})
	}
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...)))), errors.Join(append(errs, err)...)
}

func (s *Set) owner(ctx context.Context, partition string) (Source, error) {
	if partition == DiskPartition {
		return s.Disk, nil
	}
	has := func(r *Remote) bool { return r.has(partition) }
	var err error
	if !slices.ContainsFunc(s.Remotes, has) {
		_, err = s.Partitions(ctx)
	}
	if i := slices.IndexFunc(s.Remotes, has); i >= 0 {
		return s.Remotes[i], nil
	} else if err == nil {
		err = fmt.Errorf("%w %q", ErrNoPartition, partition)
	}
	return nil, err
}

// Read implements Source.
func (s *Set) Read(ctx context.Context, partition string, from Position) (Reader, error) {
	owner, err := s.owner(ctx, partition)
	if err != nil {
		return nil, err
	}
	return owner.Read(ctx, partition, from)
}

// Last implements Source. A partition that has expired has no last record.
func (s *Set) Last(ctx context.Context, partition string) (Position, error) {
	owner, err := s.owner(ctx, partition)
	if errors.Is(err, ErrNoPartition) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	return owner.Last(ctx, partition)
}

// Trim implements Source.
func (s *Set) Trim(ctx context.Context, partition string, keep Position) error {
	if partition != DiskPartition {
		return nil
	}
	return s.Disk.Trim(ctx, partition, keep)
}

// Close ends the connections.
func (s *Set) Close() {
	for _, r := range s.Remotes {
		r.Close()
	}
}
