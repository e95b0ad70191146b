package stream

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"strings"
	"time"

	"tarn/internal/storage"
)

const (
	// rollRequest asks the writer to begin a new segment. It removes the request when it has.
	rollRequest = "roll"
	// rollInterval is how often it looks.
	rollInterval = 200 * time.Millisecond
	draftSuffix  = ".draft"
)

// Rewrite offers every record that the stream holds now to edit, and stores what that changes under the same position.
// It also removes what no reader is given: torn tails and damaged blocks. The writer goes on meanwhile, and a reader
// finishes a segment as it was when it opened it. One process may rewrite at a time.
func (d *Disk) Rewrite(ctx context.Context, edit func(Record) (data []byte, changed bool)) error {
	entries, err := d.store.List(d.dir)
	if err != nil || len(entries) == 0 {
		return err
	}
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name, draftSuffix) {
			err = errors.Join(err, d.store.Remove(entry.Name))
		}
	}
	if err = errors.Join(err, d.closeSegment(ctx)); err != nil {
		return err
	}
	all, err := d.visibleSegments()
	for i := 0; err == nil && i+1 < len(all); i++ {
		if err = d.rewriteSegment(ctx, all[i], all[i+1].prior, edit); errors.Is(err, fs.ErrNotExist) {
			err = nil // it was trimmed
		}
	}
	return err
}

// closeSegment has the writer begin a new segment, or does so itself if there is none.
func (d *Disk) closeSegment(ctx context.Context) error {
	request := path.Join(d.dir, rollRequest)
	if err := storage.Ask(d.store, request); err != nil {
		return err
	}
	for storage.Asked(d.store, request) {
		if w, err := d.Writer(); err == nil {
			return errors.Join(w.Ready(), w.Close(), storage.Withdraw(d.store, request))
		} else if !errors.Is(err, storage.ErrLocked) {
			return err
		}
		if err := sleep(ctx, rollInterval/4); err != nil {
			return err
		}
	}
	return nil
}

// rollIfAsked is for the goroutine that writes.
func (w *diskWriter) rollIfAsked() {
	d := w.tail.disk
	if request := path.Join(d.dir, rollRequest); w.failure == nil && storage.Asked(d.store, request) {
		_ = w.tail.close() // all that counts is synced
		if w.report(w.tail.commit(nil)); w.failure == nil {
			_ = storage.Withdraw(d.store, request) // or it rolls once more
		}
	}
}

// rewriteSegment rewrites a segment that has a successor, whose prior is given.
func (d *Disk) rewriteSegment(ctx context.Context, seg segment, prior sequence, edit func(Record) ([]byte, bool)) error {
	s, err := d.scan(seg)
	if err != nil {
		return err
	}
	defer s.file.Close()
	for found := true; found; {
		if found, err = s.step(); err != nil {
			return err
		}
	}
	if s.reaches(prior) {
		s.durable = max(s.durable, prior)
	}
	var out, plain, block []byte
	changed := s.offset != s.file.Size()
	for _, f := range s.pending {
		packed, intact, err := s.block(f)
		if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		var records []Record
		if intact && f.first < s.durable {
			records, _ = f.unpack(packed, &plain, nil)
		}
		if block = block[:0]; len(records) == 0 {
			changed = true
			continue
		}
		for _, record := range records {
			data, edited := edit(record)
			block, changed = appendRecord(block, data), changed || edited
		}
		out = appendFrame(out, f, s.salt, block)
	}
	if !changed {
		return nil
	}
	draft := path.Join(d.dir, "rewrite"+draftSuffix)
	if err := storage.WriteFile(d.store, draft, appendFrame(out, frame{first: s.durable, durable: s.durable}, s.salt, nil)); err != nil {
		return err
	}
	return d.store.Rename(draft, seg.name)
}
