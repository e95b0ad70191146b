package storage

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"time"
)

// sector is the unit in which unsynced bytes survive or not. It is small so that short files tear too.
const sector = 64

type memoryFile struct {
	cached   []byte // what readers see
	stored   []byte // what is on the disk
	clean    int    // the kernel takes cached[:clean] for written
	modified time.Time
}

func (f *memoryFile) sync() {
	f.stored = append(f.stored, make([]byte, len(f.cached)-len(f.stored))...)
	f.clean += copy(f.stored[f.clean:], f.cached[f.clean:])
}

func (f *memoryFile) afterPowerCut(random *rand.Rand) *memoryFile {
	data := slices.Clone(f.stored)
	data = append(data, make([]byte, random.IntN(len(f.cached)-len(data)+1))...)
	for at, lossy := f.clean, random.IntN(2) == 0; at < len(data); at += sector {
		if !lossy || random.IntN(2) == 0 {
			copy(data[at:min(at+sector, len(data))], f.cached[at:])
		}
	}
	return &memoryFile{cached: data, stored: slices.Clone(data), clean: len(data), modified: f.modified}
}

type memoryWriter struct {
	store *Memory
	name  string
	file  *memoryFile
}

func (w memoryWriter) Write(p []byte) (n int, err error) {
	write := func(p []byte) {
		w.file.cached, w.file.modified, n = append(w.file.cached, p...), time.Now(), len(p)
	}
	err = w.store.do(OpWrite, w.name, func() error {
		write(p)
		return nil
	}, func() { write(p[:len(p)/2]) })
	return n, err
}

func (w memoryWriter) Sync() error {
	return w.store.do(OpSync, w.name, func() error {
		w.file.sync()
		if w.store.files[w.name] == w.file {
			w.store.durable[w.name] = w.file
		}
		return nil
	}, func() { w.file.clean = len(w.file.cached) })
}

func (w memoryWriter) Close() error { return w.Sync() }

type memoryReader struct {
	store *Memory
	name  string
	file  *memoryFile
	size  int64
}

func (r memoryReader) ReadAt(p []byte, offset int64) (n int, err error) {
	fault := r.store.do(OpRead, r.name, func() error {
		n, err = bytes.NewReader(r.file.cached).ReadAt(p, offset)
		return nil
	}, nil)
	if fault != nil {
		return 0, fault
	}
	return n, err
}

func (r memoryReader) Size() int64  { return r.size }
func (r memoryReader) Close() error { return nil }
