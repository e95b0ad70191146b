package archive

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/klauspost/compress/zstd"

	"tarn/internal/decode"
	"tarn/internal/storage"
)

// yieldInterval is how often a copier looks whether another process wants its partition.
const yieldInterval = 200 * time.Millisecond

func (a *Archive) lockName(partition string) string  { return path.Join(a.dir, partition+".lock") }
func (a *Archive) yieldName(partition string) string { return path.Join(a.dir, partition+".yield") }

// An Edit changes an event or drops it, and reports whether it did either.
type Edit func(decode.Event) (edited decode.Event, keep, changed bool)

// Rewrite offers every event to edit, and replaces the files in which it changes any. It does so for these partitions
// and all that have files. A partition's copier first publishes what it has, and waits meanwhile.
func (a *Archive) Rewrite(ctx context.Context, partitions []string, edit Edit) error {
	files, waste, err := a.list()
	if err != nil {
		return err
	}
	partitions = slices.AppendSeq(slices.Clone(partitions), maps.Keys(waste))
	for _, f := range files {
		partitions = append(partitions, f.partition)
	}
	for _, partition := range slices.Compact(slices.Sorted(slices.Values(partitions))) {
		if err := a.rewritePartition(ctx, partition, edit); err != nil {
			return err
		}
	}
	return nil
}

func (a *Archive) rewritePartition(ctx context.Context, partition string, edit Edit) error {
	lock, err := a.takeOver(ctx, partition)
	if err != nil {
		return err
	}
	defer lock.Release()
	files, waste, err := a.listPartition(partition)
	if err == nil {
		err = a.removeWaste(files, waste)
	}
	for i := 0; err == nil && i < len(files); i++ {
		err = a.rewriteFile(ctx, files[i], edit)
	}
	return cmp.Or(err, lock.Check(ctx))
}

// takeOver holds a second lock while it waits, which the copier looks at.
func (a *Archive) takeOver(ctx context.Context, partition string) (storage.Lock, error) {
	request, err := storage.Await(ctx, a.locks, a.yieldName(partition))
	if err != nil {
		return nil, err
	}
	defer request.Release()
	return storage.Await(ctx, a.locks, a.lockName(partition))
}

var errChanged = errors.New("an event changes")

// rewriteFile reads as far as the first change before it writes anything, since most files have none.
func (a *Archive) rewriteFile(ctx context.Context, f file, edit Edit) error {
	r, err := a.store.Open(a.name(f))
	if err != nil {
		return err
	}
	defer r.Close()
	var first decode.Position
	var firstLine []byte
	err = a.read(f, r, func(e decode.Event) error {
		edited, keep, changed := edit(e)
		if !changed {
			return ctx.Err()
		}
		if first = e.Position; keep {
			firstLine = appendLine(nil, edited)
		}
		return errChanged
	})
	if !errors.Is(err, errChanged) {
		return err
	}
	encoder, err := newEncoder()
	if err != nil {
		return err
	}
	name, w, err := a.createDraft(f)
	if err != nil {
		return err
	}
	if _, err := w.Write(priorFrame(readPrior(r))); err != nil {
		return a.finishDraft(name, w, f, err)
	}
	encoder.Reset(w)
	var line []byte
	err = a.read(f, r, func(e decode.Event) error {
		keep := true
		if e.Position.After(first) {
			e, keep, _ = edit(e)
		}
		if line = line[:0]; e.Position == first {
			line = append(line, firstLine...)
		} else if keep {
			line = appendLine(line, e)
		}
		_, err := encoder.Write(line)
		return errors.Join(err, ctx.Err())
	})
	return a.finishDraft(name, w, f, errors.Join(err, encoder.Close()))
}

func newEncoder() (*zstd.Encoder, error) {
	return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
}
