package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// Disk is a Store in a local folder.
type Disk struct {
	root string
	// durable holds the folders whose own names are known to be synced.
	durable sync.Map
}

// NewDisk returns the store at root. The folder is made by the first write.
func NewDisk(root string) (*Disk, error) {
	root, err := filepath.Abs(root)
	return &Disk{root: root}, err
}

// Path is the absolute path of a name, for programs that open files themselves.
func (d *Disk) Path(name string) string { return filepath.Join(d.root, filepath.FromSlash(name)) }

func (d *Disk) inside(name string) (string, error) {
	if !filepath.IsLocal(filepath.FromSlash(name)) {
		return "", fmt.Errorf("the name %q leads outside %s", name, d.root)
	}
	return d.Path(name), nil
}

// MakeDir makes a folder and its parents, durably.
func (d *Disk) MakeDir(name string) error { return d.makeDir(d.Path(name)) }

// makeDir syncs folders inside the root even if they exist: the process that made one may have died before it did.
func (d *Disk) makeDir(dir string) error {
	_, err := os.Stat(dir)
	if _, known := d.durable.Load(dir); err == nil && (known || len(dir) <= len(d.root)) {
		return nil
	}
	parent := filepath.Dir(dir)
	if parent == dir {
		return err
	}
	if err := d.makeDir(parent); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := syncDir(parent); err != nil {
		return err
	}
	d.durable.Store(dir, true)
	return nil
}

func syncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// Create implements Store.
func (d *Disk) Create(name string) (Writer, error) {
	path, err := d.inside(name)
	if err != nil {
		return nil, err
	}
	if err := d.makeDir(filepath.Dir(path)); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return nil, err
	}
	return &diskWriter{file: f}, nil
}

type diskWriter struct {
	file  *os.File
	named bool // the folder's entry is synced
}

func (w *diskWriter) Write(p []byte) (int, error) { return w.file.Write(p) }

func (w *diskWriter) Sync() error {
	err := w.file.Sync()
	if err == nil && !w.named {
		err = syncDir(filepath.Dir(w.file.Name()))
		w.named = err == nil
	}
	return err
}

func (w *diskWriter) Close() error { return errors.Join(w.Sync(), w.file.Close()) }

// Open implements Store.
func (d *Disk) Open(name string) (Reader, error) {
	path, err := d.inside(name)
	if err != nil {
		return nil, err
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return diskReader{File: f, size: info.Size()}, nil
}

type diskReader struct {
	*os.File
	size int64
}

func (r diskReader) Size() int64 { return r.size }

// Remove implements Store.
func (d *Disk) Remove(name string) error {
	path, err := d.inside(name)
	if err != nil {
		return err
	}
	return os.Remove(path)
}

// List implements Store.
func (d *Disk) List(dir string) ([]Entry, error) {
	var entries []Entry
	err := fs.WalkDir(os.DirFS(d.root), dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var info fs.FileInfo
			if info, err = entry.Info(); err == nil {
				entries = append(entries, Entry{Name: name, Size: info.Size(), Modified: info.ModTime()})
			}
		}
		return ignoreMissing(err)
	})
	return entries, err
}
