package lake

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"strings"
	"sync"
	"syscall"

	"tarn/internal/storage"
)

// Damage is the error for a file that is missing, or is not what was written under its name.
type Damage struct {
	Name  string // in the lake's Store
	Cause error
}

func (d *Damage) Error() string {
	return fmt.Sprintf("%s is damaged or missing: %s; `tarn verify` says what to do", d.Name, d.Problem())
}

func (d *Damage) Unwrap() error { return d.Cause }

// Problem is the cause in words.
func (d *Damage) Problem() string {
	if errors.Is(d.Cause, fs.ErrNotExist) {
		return "there is no such file"
	}
	return d.Cause.Error()
}

// Damaged blames a file from OpenFile for an error in decoding it, unless the process, the machine or the network is at fault.
func Damaged(name string, err error) error {
	if _, ofSystem := errors.AsType[readFailure](err); err == nil || isDamage(err) || ofSystem {
		return err
	}
	return &Damage{Name: name, Cause: err}
}

func isDamage(err error) bool { return errors.As(err, new(*Damage)) }

// unlessDamage drops an error that is only a file's.
func unlessDamage(err error) error {
	if isDamage(err) {
		return nil
	}
	return err
}

var ofFile = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`/data/[^/\s]+\.parquet|ZSTD Decompression`) })

// IsOfFile reports whether an error of the engine came from reading a table's file, and not from the values in it.
func IsOfFile(failure error) bool {
	message, _, _ := strings.Cut(failure.Error(), "\nLINE ") // which quotes the query
	return ofFile().MatchString(message)
}

// A readFailure says nothing about the file. The next read may work.
type readFailure struct{ error }

func (f readFailure) Unwrap() error { return f.error }

// blame is for an error of the Store.
func blame(name string, err error) error {
	if err == nil || errors.Is(err, io.EOF) || isDamage(err) {
		return err
	} else if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EIO) {
		return &Damage{Name: name, Cause: err}
	}
	return readFailure{err}
}

type blamingReader struct {
	storage.Reader
	name string
}

func (r blamingReader) ReadAt(p []byte, offset int64) (int, error) {
	n, err := r.Reader.ReadAt(p, offset)
	return n, blame(r.name, err)
}

// Fetch lets storage.Prefetch reach the copy.
func (r blamingReader) Fetch(extents ...storage.Extent) error {
	return blame(r.name, storage.Prefetch(r.Reader, extents...))
}
