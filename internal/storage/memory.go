package storage

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"
)

// Op names an operation of a Memory for its fault injector.
type Op string

// The operations that can fail.
const (
	OpCreate Op = "create"
	OpWrite  Op = "write"
	OpSync   Op = "sync"
	OpOpen   Op = "open"
	OpRead   Op = "read"
	OpList   Op = "list"
	OpRemove Op = "remove"
	OpRename Op = "rename"
	OpLock   Op = "lock"
)

// ErrCrashed is what a Memory answers after Kill or PowerCut.
var ErrCrashed = errors.New("the process has crashed")

// Memory is the twin of Disk for tests: it can fail, be killed and lose power, and keeps only what Local promises.
// One value stands for one process.
type Memory struct {
	*machine
	crashed bool
	fault   func(Op, string) error
	locks   map[string]bool
}

// machine is what outlives a process.
type machine struct {
	mu      sync.Mutex
	files   map[string]*memoryFile
	durable map[string]*memoryFile // the names on the disk
}

// NewMemory returns an empty store.
func NewMemory() *Memory {
	return (&machine{files: map[string]*memoryFile{}, durable: map[string]*memoryFile{}}).start()
}

func (m *machine) start() *Memory { return &Memory{machine: m, locks: map[string]bool{}} }

// Inject has fault decide, one call at a time, which operations fail. Nil ends the faults.
// A failed write stores half of its bytes. A failed sync loses its bytes at the next power cut, whatever syncs follow.
func (m *Memory) Inject(fault func(op Op, name string) error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.fault = fault
}

// Kill ends this process and returns the next one's view. Unsynced writes stay visible, and unsynced.
func (m *Memory) Kill() *Memory {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.crashed = true
	return m.start()
}

// PowerCut ends this process and returns the store after a reboot. Each unsynced name, removal and sector may be lost.
func (m *Memory) PowerCut(random *rand.Rand) *Memory {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.crashed = true
	next := NewMemory()
	names := slices.AppendSeq(slices.Collect(maps.Keys(m.files)), maps.Keys(m.durable))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		file := m.durable[name]
		if random.IntN(2) == 0 {
			file = m.files[name]
		}
		if file != nil {
			next.files[name] = file.afterPowerCut(random)
		}
	}
	next.durable = maps.Clone(next.files)
	return next
}

// Corrupt inverts one byte of a file, as a bad medium would.
func (m *Memory) Corrupt(name string, offset int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	file := m.files[name]
	file.cached[offset] ^= 0xff
	if offset < int64(len(file.stored)) {
		file.stored[offset] ^= 0xff
	}
}

// do runs one operation. A fault calls failed, if there is one, in place of action.
func (m *Memory) do(op Op, name string, action func() error, failed func()) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	var err error
	switch {
	case m.crashed:
		err = ErrCrashed
	case !fs.ValidPath(name):
		err = fs.ErrInvalid
	case m.fault != nil:
		if err = m.fault(op, name); err != nil && failed != nil {
			failed()
		}
	}
	if err == nil {
		err = action()
	}
	if err != nil {
		return &fs.PathError{Op: string(op), Path: name, Err: err}
	}
	return nil
}

// with runs one operation on a file that must exist.
func (m *Memory) with(op Op, name string, action func(*memoryFile)) error {
	return m.do(op, name, func() error {
		file := m.files[name]
		if file == nil {
			return fs.ErrNotExist
		}
		action(file)
		return nil
	}, nil)
}

// Create implements Store.
func (m *Memory) Create(name string) (Writer, error) {
	file := &memoryFile{modified: time.Now()}
	err := m.do(OpCreate, name, func() error {
		if m.files[name] != nil {
			return fs.ErrExist
		}
		m.files[name] = file
		return nil
	}, nil)
	if err != nil {
		return nil, err
	}
	return memoryWriter{m, name, file}, nil
}

// Open implements Store.
func (m *Memory) Open(name string) (r Reader, err error) {
	err = m.with(OpOpen, name, func(file *memoryFile) { r = memoryReader{m, name, file, int64(len(file.cached))} })
	return r, err
}

// Remove implements Store.
func (m *Memory) Remove(name string) error {
	return m.with(OpRemove, name, func(*memoryFile) { delete(m.files, name) })
}

// List implements Store.
func (m *Memory) List(dir string) (entries []Entry, err error) {
	err = m.do(OpList, dir, func() error {
		for _, name := range slices.Sorted(maps.Keys(m.files)) {
			if file := m.files[name]; dir == "." || strings.HasPrefix(name, dir+"/") {
				entries = append(entries, Entry{Name: name, Size: int64(len(file.cached)), Modified: file.modified})
			}
		}
		return nil
	}, nil)
	return entries, err
}

// Rename implements Local. It can fail when the new name is visible but not yet durable.
func (m *Memory) Rename(from, to string) error {
	err := m.with(OpRename, from, func(file *memoryFile) {
		delete(m.files, from)
		m.files[to] = file
	})
	if err != nil {
		return err
	}
	return m.with(OpSync, to, func(file *memoryFile) {
		delete(m.durable, from)
		m.durable[to] = file
	})
}

// Harden implements Local.
func (m *Memory) Harden(name string, offset int64) error {
	return m.with(OpSync, name, func(file *memoryFile) {
		file.clean = min(file.clean, int(offset))
		file.sync()
		m.durable[name] = file
	})
}

// Lock implements Local.
func (m *Memory) Lock(name string) (io.Closer, error) {
	err := m.do(OpLock, name, func() error {
		if m.locks[name] {
			return ErrLocked
		}
		m.locks[name] = true
		return nil
	}, nil)
	if err != nil {
		return nil, err
	}
	return memoryLock{m, name}, nil
}

type memoryLock struct {
	store *Memory
	name  string
}

func (l memoryLock) Close() error {
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	delete(l.store.locks, l.name)
	return nil
}
