package archive

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"time"

	"github.com/klauspost/compress/zstd"

	"tarn/internal/decode"
	"tarn/internal/schema"
	"tarn/internal/storage"
	"tarn/internal/stream"
)

// maxLineBytes holds the largest body as a reject, with every byte escaped.
const maxLineBytes = 8 * schema.MaxBodyBytes

var errCaughtUp = errors.New("caught up")

// Range gives emit the events that arrived from from until before to, each partition in stream order. Those that the
// files have yet to get come from the stream.
func (a *Archive) Range(ctx context.Context, source stream.Source, from, to time.Time, emit func(decode.Event) error) error {
	choose := func(e decode.Event) error {
		if e.Received.Before(from) || !e.Received.Before(to) {
			return nil
		}
		return emit(e)
	}
	usage, err := a.Usage()
	if err != nil {
		return err
	}
	wanted := func(f file) bool {
		return f.first <= usage.Last[f.partition] && f.hour.Add(time.Hour).After(from) && f.hour.Add(-straggle).Before(to)
	}
	done := map[string]decode.Position{}
	if err := a.walk(ctx, done, wanted, choose); err != nil {
		return err
	}
	partitions, err := source.Partitions(ctx)
	for _, partition := range partitions {
		archived := max(usage.Last[partition], done[partition].Record) // a file may have been joined with newer ones
		if err := a.rest(ctx, source, decode.EndOf(partition, archived), choose); err != nil {
			return err
		}
	}
	return err
}

// rest is Follow up to the record that is the last one now.
func (a *Archive) rest(ctx context.Context, source stream.Source, after decode.Position, emit func(decode.Event) error) error {
	last, err := source.Last(ctx, after.Partition)
	if err != nil || last <= after.Record {
		return err
	}
	err = a.Follow(ctx, source, after, func(e decode.Event) error {
		if e.Position.Record > last {
			return errCaughtUp
		}
		return emit(e)
	}, func() error { return errCaughtUp })
	if errors.Is(err, errCaughtUp) {
		return nil
	}
	return err
}

// Since gives emit the archived events that follow each partition's position in done, which it advances. It leaves out
// the files of the hours before from.
func (a *Archive) Since(ctx context.Context, from time.Time, done map[string]decode.Position, emit func(decode.Event) error) error {
	return a.walk(ctx, done, func(f file) bool { return f.hour.Add(time.Hour).After(from) }, emit)
}

// After gives emit the archived events of a partition that follow a position, and returns how far the files reach.
func (a *Archive) After(ctx context.Context, after decode.Position, emit func(decode.Event) error) (decode.Position, error) {
	done := map[string]decode.Position{after.Partition: after}
	err := a.walk(ctx, done, func(f file) bool { return f.partition == after.Partition }, emit)
	return done[after.Partition], err
}

// Follow gives emit every event of a partition after a position, once and in order, until ctx ends or there is an
// error. It reads the archive and then the stream, and goes back to the archive whenever the stream was trimmed ahead
// of it. Events that neither has any more are skipped. It calls idle, if there is one, whenever it has caught up.
func (a *Archive) Follow(ctx context.Context, source stream.Source, after decode.Position, emit func(decode.Event) error, idle func() error) error {
	advance := func(e decode.Event) error {
		after = e.Position
		return emit(e)
	}
	// catchUp reports whether the archive had anything new.
	catchUp := func() (moved bool, err error) {
		before := after
		after, err = a.After(ctx, after, emit)
		return after != before, err
	}
	// tail follows the stream until the archive had to step in.
	tail := func() error {
		events, err := decode.NewReader(ctx, source, after)
		if err != nil {
			return err
		}
		defer events.Close()
		for {
			before := events.Reached()
			err := events.Poll(ctx, advance)
			if loss, ok := errors.AsType[*stream.Loss](err); ok {
				if moved, err := catchUp(); moved || err != nil {
					return err
				}
				slog.Warn("a consumer will lack events", "error", loss)
				continue
			}
			if err == nil && events.Reached() == before && idle != nil {
				err = idle()
			}
			if err != nil {
				return err
			}
		}
	}
	for {
		// Without a position the stream starts wherever it was trimmed, and cannot say what was missed.
		if after.Record == "" {
			if _, err := catchUp(); err != nil {
				return err
			}
		}
		if err := tail(); err != nil {
			return err
		}
	}
}

// walk gives emit the events of the wanted files that follow each partition's position in done, which it advances.
func (a *Archive) walk(ctx context.Context, done map[string]decode.Position, wanted func(file) bool, emit func(decode.Event) error) error {
	files, _, err := a.list()
	if err != nil {
		return err
	}
	for _, f := range files {
		if !wanted(f) || !decode.EndOf(f.partition, f.last).After(done[f.partition]) {
			continue
		}
		r, err := a.store.Open(a.name(f))
		if errors.Is(err, fs.ErrNotExist) { // joined or expired since the listing
			return a.walk(ctx, done, wanted, emit)
		} else if err != nil {
			return err
		}
		err = a.read(f, r, func(e decode.Event) error {
			if err := ctx.Err(); err != nil || !e.Position.After(done[f.partition]) {
				return err
			}
			done[f.partition] = e.Position
			return emit(e)
		})
		_ = r.Close()                           // it was only read
		if errors.Is(err, storage.ErrChanged) { // S3 does not keep a file for those who have it open
			return a.walk(ctx, done, wanted, emit)
		} else if err != nil {
			return err
		}
		done[f.partition] = decode.EndOf(f.partition, f.last)
	}
	return nil
}

func readFile(name string, packed io.Reader, emit func(decode.Event) error) error {
	plain, err := zstd.NewReader(packed, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return err
	}
	defer plain.Close()
	lines := bufio.NewScanner(plain)
	lines.Buffer(make([]byte, 256<<10), maxLineBytes)
	// After an error a scanner still gives what it holds, which may end in half a line.
	for lines.Scan() && lines.Err() == nil {
		e, err := parseLine(lines.Bytes())
		if err != nil {
			return fmt.Errorf("read %s: %w", name, err)
		}
		if err := emit(e); err != nil {
			return err
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("read %s: %w", name, err)
	}
	return nil
}
