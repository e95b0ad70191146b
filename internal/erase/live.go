package erase

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"tarn/internal/collect"
	"tarn/internal/decode"
	"tarn/internal/privacy"
	"tarn/internal/schema"
	"tarn/internal/stream"
)

// liveEvents removes the people from the stream, and then from the archive, which copies it.
func (f *forgetting) liveEvents(ctx context.Context) error {
	f.screens = map[string]*privacy.Screen{}
	disk, _ := f.Stream.(*stream.Disk)
	if set, ok := f.Stream.(*stream.Set); ok {
		disk = set.Disk
		for _, remote := range set.Remotes {
			f.leave(remote.Name + " keeps their events until its retention has passed, and a collector's spill until it has drained; Tarn drops them when it reads them")
		}
	}
	var decoder decode.Decoder
	err := f.recognizeEvents(ctx, func(visit func(decode.Event)) error {
		return disk.Rewrite(ctx, func(r stream.Record) ([]byte, bool) {
			_ = decoder.Record("", r, func(e decode.Event) error { visit(e); return nil }) // this cannot fail
			return r.Data, false
		})
	})
	if err == nil {
		err = disk.Rewrite(ctx, func(r stream.Record) ([]byte, bool) { return f.editRecord(&decoder, r) })
	}
	if err != nil {
		return err
	}
	partitions, _ := f.Stream.Partitions(ctx) // the archive knows those of a stream that is down by their files
	last, err := disk.Last(ctx, stream.DiskPartition)
	if last == "" && slices.Equal(partitions, []string{stream.DiskPartition}) {
		partitions = nil // nothing was ever collected, so make no folder
	}
	failure := f.recognizeEvents(ctx, func(visit func(decode.Event)) error {
		return f.Archive.Rewrite(ctx, partitions, func(e decode.Event) (_ decode.Event, keep, changed bool) {
			visit(e)
			return e, true, false
		})
	})
	if failure != nil {
		return failure // blanking might take away what tells their events
	}
	return errors.Join(err, f.Archive.Rewrite(ctx, partitions, f.editArchived))
}

// judge reports whether an event is theirs, and else whether it came from their device, as it is without that id.
func (f *forgetting) judge(e decode.Event) (theirs bool, without []byte) {
	if r := f.recognizers[strings.ToLower(e.Table)]; r != nil && r.knows(strayOf(e)) {
		return true, nil
	}
	screen := f.screens[e.Table]
	if screen == nil {
		screen = f.people.Screen(cmp.Or(f.users[strings.ToLower(e.Table)], schema.NoColumn))
		f.screens[e.Table] = screen
	}
	readable := false
	if e.Reason == "" {
		f.line, readable = screen.Record(f.line[:0], e.Data)
	}
	if !readable {
		_, keep := screen.Reject(privacy.Reject{Raw: e.Data, Final: true})
		return !keep, nil
	}
	if screen.SawLinked() {
		without = f.line
	}
	return screen.Suppressed(), without
}

func (f *forgetting) editArchived(e decode.Event) (_ decode.Event, keep, changed bool) {
	theirs, without := f.judge(e)
	if theirs {
		f.report.Archived++
		return e, false, true
	}
	if without != nil {
		e.Data = without
	}
	var id []byte
	e.Data, changed = f.people.Blanked(e.Data)
	if changed {
		id, _ = f.people.Blanked([]byte(e.ID))
		e.ID = string(id)
	}
	return e, true, changed || without != nil
}

// editRecord cuts their events out of a request. One that was theirs alone goes whole, with its address and user agent.
func (f *forgetting) editRecord(decoder *decode.Decoder, r stream.Record) ([]byte, bool) {
	var theirs [][]byte
	others := 0
	_ = decoder.Record("", r, func(e decode.Event) error { // this cannot fail
		if is, _ := f.judge(e); is {
			theirs = append(theirs, decoder.Sent())
		} else {
			others++
		}
		return nil
	})
	if f.report.Streamed += int64(len(theirs)); len(theirs) > 0 && others == 0 {
		return nil, true
	}
	envelope, err := collect.Unwrap(r.Data)
	if err != nil || len(theirs) == 0 && !f.people.MentionedIn(envelope.Body) {
		return r.Data, false
	}
	var body []byte
	copied := 0
	for _, sent := range theirs {
		start := cap(envelope.Body) - cap(sent) // both end where the body does
		body, copied = append(append(body, envelope.Body[copied:start]...), decode.Erased...), start+len(sent)
	}
	envelope.Body, _ = f.people.Blanked(slices.Concat(body, envelope.Body[copied:]))
	return envelope.Record(), true
}
