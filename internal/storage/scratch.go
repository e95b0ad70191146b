package storage

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"
)

// ScratchDir is the lake's folder for temporary files. The system's may be a small one in memory.
const ScratchDir = "tmp"

// Scratch is a temporary file without a name, so not even a killed process leaves it behind.
// Several goroutines may use it at once.
type Scratch struct {
	file *os.File
	size atomic.Int64
}

// NewScratch makes a scratch file in dir.
func NewScratch(dir string) (*Scratch, error) {
	f, err := os.CreateTemp(dir, "scratch-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(f.Name()); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return &Scratch{file: f}, nil
}

// Append stores p and says where.
func (s *Scratch) Append(p []byte) (Extent, error) {
	size := int64(len(p))
	offset := s.size.Add(size) - size
	if _, err := s.file.WriteAt(p, offset); err != nil {
		return Extent{}, fmt.Errorf("write temporary data: %w", err)
	}
	return Extent{Offset: offset, Size: size}, nil
}

// Write appends.
func (s *Scratch) Write(p []byte) (int, error) {
	written, err := s.Append(p)
	return int(written.Size), err
}

// Size counts the bytes so far.
func (s *Scratch) Size() int64 { return s.size.Load() }

// ReadAt implements io.ReaderAt.
func (s *Scratch) ReadAt(p []byte, offset int64) (int, error) { return s.file.ReadAt(p, offset) }

// Close frees the file's space.
func (s *Scratch) Close() error { return s.file.Close() }
