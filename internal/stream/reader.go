package stream

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"
)

// pollInterval is how long a reader at the tail sleeps. Polling works across processes, and gathers work.
const pollInterval = 25 * time.Millisecond

type diskReader struct {
	disk    *Disk
	next    sequence // the first position still wanted; 0 for the oldest
	scanner *scanner // nil between segments
	final   bool     // the scanner's segment has a successor, and so has stopped growing
	plain   []byte
	records []Record
}

func (r *diskReader) Poll(ctx context.Context) ([]Record, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if records, err := r.available(); err != nil || len(records) > 0 {
		return records, err
	}
	if err := sleep(ctx, pollInterval); err != nil {
		return nil, err
	}
	return r.available()
}

// available returns the next block's records, or none at the tail.
func (r *diskReader) available() ([]Record, error) {
	for {
		if r.scanner == nil {
			if err := r.enter(); err != nil || r.scanner == nil {
				return nil, err
			}
		}
		s := r.scanner
		if len(s.pending) > 0 && s.pending[0].first < s.durable {
			if records, err := r.take(); err != nil || len(records) > 0 {
				return records, err
			}
			continue
		}
		found, err := s.step()
		switch {
		case err != nil:
			return nil, err
		case found:
		case r.next < s.durable:
			return nil, r.skipTo(s.durable, false)
		case r.final:
			_ = r.Close() // it was only read
		default:
			// Frames may have come since the last step, so finding a successor means one more look.
			if err := r.findSuccessor(); err != nil || !r.final {
				return nil, err
			}
		}
	}
}

// enter opens the oldest segment that may hold wanted records, if there is one.
func (r *diskReader) enter() error {
	all, err := r.disk.visibleSegments()
	if err != nil || len(all) == 0 {
		return err
	}
	i := 0
	for i+1 < len(all) && (all[i+1].prior <= r.next || r.final && all[i].first <= r.next) {
		i++
	}
	if r.next != 0 && r.next < all[i].prior {
		r.final = false
		return r.skipTo(all[i].prior, i == 0)
	}
	r.scanner, err = r.disk.scan(all[i])
	if errors.Is(err, fs.ErrNotExist) { // trimmed just now: the next poll finds out how far
		return nil
	} else if err == nil {
		r.next, r.final = max(r.next, all[i].first), false
	}
	return err
}

func (r *diskReader) findSuccessor() error {
	all, err := r.disk.visibleSegments()
	s := r.scanner
	if i := slices.IndexFunc(all, func(other segment) bool { return other.first > s.first }); i >= 0 {
		r.final = true
		if s.reaches(all[i].prior) {
			s.durable = max(s.durable, all[i].prior)
		}
	}
	return err
}

// take returns the wanted records of the first pending frame.
func (r *diskReader) take() ([]Record, error) {
	s := r.scanner
	f := s.pending[0]
	if f.end() <= r.next {
		s.pending = s.pending[1:]
		return nil, nil
	}
	if f.first > r.next {
		return nil, r.skipTo(f.first, false)
	}
	packed, intact, err := s.block(f)
	if err != nil {
		return nil, err
	}
	if intact {
		r.records, intact = f.unpack(packed, &r.plain, r.records[:0])
	}
	if !intact {
		return nil, r.skipTo(f.end(), false)
	}
	wanted := r.records[r.next-f.first:]
	r.next = f.end()
	return wanted, nil
}

func (r *diskReader) skipTo(next sequence, trimmed bool) error {
	loss := &Loss{Partition: DiskPartition, First: r.next.position(), Last: (next - 1).position(), Trimmed: trimmed}
	r.next = next
	return loss
}

func (r *diskReader) Close() error {
	s := r.scanner
	if s == nil {
		return nil
	}
	r.scanner = nil
	return s.file.Close()
}
