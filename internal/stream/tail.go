package stream

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"path"
	"time"

	"tarn/internal/storage"
)

// A tail is the end of the log, where one goroutine writes.
type tail struct {
	disk    *Disk
	segment segment        // the newest
	file    storage.Writer // nil if the next commit needs a new segment
	number  sequence       // the highest that a segment has had
	end     sequence       // follows the newest durable record
	began   time.Time      // of the segment
	frames  []byte
}

// recoverTail finds the end of what the last writer left, and makes all before it durable.
func (d *Disk) recoverTail() (*tail, error) {
	all, err := d.segments()
	if err != nil || len(all) == 0 {
		return &tail{disk: d}, err
	}
	// An empty file counts only for its number: it may be that of a failed start, which a power cut brought back.
	newest := all[len(all)-1]
	t := &tail{disk: d, number: newest.first >> indexBits, end: newest.prior}
	if all = visible(all); len(all) == 0 {
		return t, nil
	}
	s, err := d.scan(all[len(all)-1])
	if err != nil {
		return nil, err
	}
	defer s.file.Close()
	if err := s.skipVouched(); err != nil {
		return nil, err
	}
	// Frames without a seal may have been acknowledged, unless they are torn.
	for _, f := range s.pending {
		_, intact, err := s.block(f)
		if err != nil {
			return nil, err
		}
		if !intact || f.first != s.durable {
			slog.Warn("cut a torn tail off the stream", "file", s.name, "offset", f.offset)
			break
		}
		s.durable = f.end()
	}
	if len(s.pending) > 0 {
		err = d.store.Harden(s.name, s.pending[0].offset)
	}
	t.segment, t.end = s.segment, s.end()
	return t, err
}

// roll begins a new segment.
func (t *tail) roll() error {
	var salt [4]byte
	_, _ = rand.Read(salt[:]) // never fails
	t.number = max(t.number+1, sequence(max(0, time.Now().Unix())))
	s := segment{first: t.number << indexBits, prior: t.end, salt: binary.LittleEndian.Uint32(salt[:])}
	s.name = path.Join(t.disk.dir, fmt.Sprintf(nameFormat, s.first, s.prior, s.salt))
	file, err := t.disk.store.Create(s.name)
	if err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		_ = file.Close()
		return errors.Join(err, t.disk.store.Remove(s.name))
	}
	if t.end < t.segment.first {
		// It has no records, and a failing disk must not pile such files up. If this fails, trimming takes it.
		_ = t.disk.store.Remove(t.segment.name)
	}
	t.segment, t.file, t.began = s, file, time.Now()
	return t.seal()
}

// next is the position of the next record.
func (t *tail) next() sequence { return max(t.end, t.segment.first) }

func (t *tail) write(frames []byte) error {
	t.segment.size += int64(len(frames))
	_, err := t.file.Write(frames)
	return err
}

func (t *tail) seal() error {
	t.frames = appendFrame(t.frames[:0], frame{first: t.next(), durable: t.next()}, t.segment.salt, nil)
	return t.write(t.frames)
}

// commit makes blocks durable and visible. After an error nothing more goes into that file, since what an fsync
// failed to write stays unwritten even if the next one succeeds.
func (t *tail) commit(blocks []block) (err error) {
	defer func() {
		// Half of a segment's positions is more than one commit can use.
		if err != nil || t.segment.size >= t.disk.SegmentBytes || time.Since(t.began) >= t.disk.SegmentAge || t.next()-t.segment.first >= 1<<(indexBits-1) {
			_ = t.close() // all that counts is synced
		}
	}()
	if t.file == nil {
		if err := t.roll(); err != nil {
			return err
		}
	}
	next := t.next()
	t.frames = t.frames[:0]
	for _, b := range blocks {
		t.frames = appendFrame(t.frames, frame{first: next, count: b.count, durable: t.next()}, t.segment.salt, b.data)
		next += sequence(b.count)
	}
	if err := t.write(t.frames); err != nil {
		return err
	}
	if err := t.file.Sync(); err != nil {
		return err
	}
	if next > t.next() {
		t.end = next
	}
	return t.seal()
}

// probe commits no records but a block's worth of bytes, which a disk that is still full refuses.
func (t *tail) probe() error {
	filler := make([]byte, blockBytes)
	_, _ = rand.Read(filler) // never fails
	return t.commit([]block{{data: filler}})
}

func (t *tail) close() error {
	file := t.file
	if file == nil {
		return nil
	}
	t.file = nil
	return file.Close()
}
