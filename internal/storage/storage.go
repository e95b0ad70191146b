// Package storage does all of a lake's file IO, so that durability is written once and can be tested by crashing.
package storage

import (
	"errors"
	"io"
	"io/fs"
	"time"
)

// Store holds files under slash-separated names that are relative to its root.
// A missing file gives an error that wraps fs.ErrNotExist.
type Store interface {
	// Create makes a new file, and its folders. It fails if the name is taken.
	Create(name string) (Writer, error)
	Open(name string) (Reader, error)
	Remove(name string) error
	// List returns every file below dir, sorted by name. A missing dir is empty.
	List(dir string) ([]Entry, error)
}

// Writer appends to a new file. Once Sync or Close has succeeded, the file's name and bytes survive a power cut.
// In S3 only Close makes the file, and may be the one to find its name taken.
type Writer interface {
	io.WriteCloser
	Sync() error
}

// Reader reads a file at any offset, from several goroutines at once.
type Reader interface {
	io.ReaderAt
	io.Closer
	// Size is the file's length when it was opened.
	Size() int64
}

// Entry is one file of a listing.
type Entry struct {
	Name     string
	Size     int64
	Modified time.Time
}

// WriteFile makes a durable file with the given content.
func WriteFile(store Store, name string, content []byte) error {
	w, err := store.Create(name)
	if err != nil {
		return err
	}
	_, err = w.Write(content)
	return errors.Join(err, w.Close())
}

// ReadFile reads a whole file.
func ReadFile(store Store, name string) ([]byte, error) {
	r, err := store.Open(name)
	if err != nil {
		return nil, err
	}
	content := make([]byte, r.Size())
	_, err = io.ReadFull(io.NewSectionReader(r, 0, r.Size()), content)
	return content, errors.Join(err, r.Close())
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
