package ingest

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
)

// Small files are opened ahead, several at once, since a disk answers many reads in about the time of one.
// They are handed over in batches, which spares waking a worker for each.
const (
	smallFileBytes = 32 << 10
	openers        = 16
	filesPerBatch  = 8
)

// openAhead passes the inputs on in about their order. Opening a small one reads it whole.
func (j *job) openAhead(ctx context.Context, group *errgroup.Group, inputs []*input) <-chan []*input {
	small := func(in *input) bool {
		return in.file.Stamp != "" && !in.file.Remote() && in.file.Size <= smallFileBytes
	}
	batches := make(chan []*input, len(inputs))
	for rest := inputs; len(rest) > 0; {
		n := 1
		for n < min(filesPerBatch, len(rest)) && small(rest[0]) && small(rest[n]) {
			n++
		}
		batches <- rest[:n]
		rest = rest[n:]
	}
	close(batches)
	if !slices.ContainsFunc(inputs, small) {
		return batches
	}
	ready := make(chan []*input, openers)
	var opening sync.WaitGroup
	for range openers {
		opening.Go(func() {
			for batch := range batches {
				for _, in := range batch {
					if small(in) && !in.finished {
						_ = j.open(in) // the worker tries again, and reports it
					}
				}
				select {
				case ready <- batch:
				case <-ctx.Done():
					return
				}
			}
		})
	}
	group.Go(func() error {
		opening.Wait()
		close(ready)
		return nil
	})
	return ready
}
