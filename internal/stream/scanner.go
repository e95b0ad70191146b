package stream

import (
	"bytes"
	"errors"
	"hash/crc32"
	"io"
	"slices"

	"tarn/internal/storage"
)

// A scanner walks the frames of one segment, which may still grow.
type scanner struct {
	segment
	file    storage.Reader
	offset  int64    // where the next header is expected
	durable sequence // the records before it are vouched for
	pending []frame  // frames with records, seen and not yet taken
	buffer  []byte
}

func (d *Disk) scan(s segment) (*scanner, error) {
	file, err := d.store.Open(s.name)
	if err != nil {
		return nil, err
	}
	return &scanner{segment: s, file: file, durable: s.first}, nil
}

// read returns up to size bytes, which are valid until the next read.
func (s *scanner) read(offset int64, size int) ([]byte, error) {
	s.buffer = slices.Grow(s.buffer[:0], size)
	n, err := s.file.ReadAt(s.buffer[:size], offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return s.buffer[:n], err
}

// step finds the next good header, and reports whether there is one yet.
func (s *scanner) step() (bool, error) {
	// Only damage makes it search beyond the first header's worth.
	for offset, size := s.offset, headerBytes; ; offset, size = offset+int64(size-headerBytes+1), blockBytes {
		window, err := s.read(offset, size)
		if err != nil {
			return false, err
		}
		for at := 0; ; at++ {
			skip := bytes.Index(window[at:], []byte(magic))
			if skip < 0 {
				break
			}
			at += skip
			if f, ok := s.parseHeader(window[at:]); ok {
				f.offset = offset + int64(at)
				s.offset, s.durable = f.offset+headerBytes+int64(f.size), max(s.durable, f.durable)
				if f.count > 0 {
					s.pending = append(s.pending, f)
				}
				return true, nil
			}
		}
		if len(window) < size {
			return false, nil
		}
	}
}

// skipVouched goes to the end, and leaves pending only the frames that nothing vouches for.
func (s *scanner) skipVouched() error {
	for {
		found, err := s.step()
		if !found {
			return err
		}
		for len(s.pending) > 0 && s.pending[0].first < s.durable {
			s.pending = s.pending[1:]
		}
	}
}

// end is the position that follows the newest record that is vouched for, in this segment or before it.
func (s *scanner) end() sequence {
	if s.durable == s.first {
		return s.prior
	}
	return s.durable
}

// block reads a frame's compressed block, and reports whether it is intact.
func (s *scanner) block(f frame) ([]byte, bool, error) {
	packed, err := s.read(f.offset+headerBytes, int(f.size))
	return packed, len(packed) == int(f.size) && crc32.Checksum(packed, castagnoli) == f.sum, err
}
