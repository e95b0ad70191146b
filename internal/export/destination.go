package export

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"tarn/internal/lake"
	"tarn/internal/source"
	"tarn/internal/storage"
)

const (
	lockFile = source.ExportFolder + "/lock"
	// lockPoll is how often an export looks whether the one before it is done.
	lockPoll = 50 * time.Millisecond
)

// destination is a locked folder or prefix. Names are relative to it. Each change is atomic, and durable on return.
type destination interface {
	url() string
	list(ctx context.Context) ([]entry, error)
	// read fails with fs.ErrNotExist if there is no such file.
	read(ctx context.Context, name string) ([]byte, error)
	write(ctx context.Context, name string, content []byte) error
	// stageDir is a local folder that was empty at first, and move takes a file from it.
	stageDir() string
	move(ctx context.Context, staged, name string) error
	remove(ctx context.Context, name string) error
	close()
}

type entry struct {
	name string
	size int64
}

// openDestination waits for the lock. The context that it returns ends if the lock is lost.
func openDestination(ctx context.Context, l *lake.Lake, dest string) (context.Context, destination, error) {
	if err := source.CheckPath(dest); err != nil {
		return ctx, nil, errors.New("a destination is a folder or s3://BUCKET/PREFIX")
	}
	if storage.IsS3(dest) {
		return openPrefix(ctx, l, dest)
	}
	d, err := openFolder(ctx, l, dest)
	return ctx, d, err
}

// workplace is a lock that ends with its process, and a folder of staged files that the lock guards.
type workplace struct {
	lock  *flock.Flock
	stage string
}

func takeWorkplace(ctx context.Context, lockPath, stage string) (workplace, error) {
	w := workplace{flock.New(lockPath), stage}
	if _, err := w.lock.TryLockContext(ctx, lockPoll); err != nil {
		return w, fmt.Errorf("wait for another export: %w", err)
	}
	if err := errors.Join(os.RemoveAll(stage), os.Mkdir(stage, 0o755)); err != nil {
		w.close()
		return w, err
	}
	return w, nil
}

func (w workplace) stageDir() string { return w.stage }

func (w workplace) close() {
	_ = os.RemoveAll(w.stage) // the next export tries again
	_ = w.lock.Close()
}

// localFolder changes files through an os.Root, so that neither a name nor a link leads outside it.
type localFolder struct {
	workplace
	root *os.Root
	// tidying keeps one removal from taking the folder that another is about to sync.
	tidying sync.Mutex
}

func openFolder(ctx context.Context, l *lake.Lake, dir string) (destination, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(resolved(dir)+"/", resolved(l.Path(""))+"/") {
		return nil, errors.New("it is inside the lake: export to a folder of its own")
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	d := &localFolder{root: root}
	// The lock is opened by its path, so the root must first have found it inside.
	if err = errors.Join(root.MkdirAll(source.ExportFolder, 0o755), d.touch(lockFile)); err == nil {
		d.workplace, err = takeWorkplace(ctx, filepath.Join(dir, lockFile), filepath.Join(dir, source.ExportFolder, "staged"))
	}
	if err != nil {
		return nil, errors.Join(err, root.Close())
	}
	return d, nil
}

// resolved follows the links in as much of an absolute path as exists.
func resolved(name string) string {
	if target, err := filepath.EvalSymlinks(name); err == nil {
		return target
	} else if parent := filepath.Dir(name); parent != name {
		return filepath.Join(resolved(parent), filepath.Base(name))
	}
	return name
}

func (d *localFolder) touch(name string) error {
	f, err := d.root.OpenFile(name, os.O_CREATE|os.O_RDONLY, 0o644)
	if err != nil {
		return err
	}
	return f.Close()
}

func (d *localFolder) url() string { return d.root.Name() }

func (d *localFolder) close() {
	d.workplace.close()
	_ = d.root.Close() // it holds no data
}

func (d *localFolder) list(context.Context) (entries []entry, err error) {
	err = fs.WalkDir(d.root.FS(), ".", func(name string, e fs.DirEntry, err error) error {
		if err != nil || e.IsDir() {
			return err
		}
		if e.Type()&fs.ModeSymlink != 0 {
			// What lies behind a link is not Tarn's, be it a file or a folder.
			entries = append(entries, entry{name + "/(a link)", 0})
			return nil
		}
		info, err := e.Info()
		if err == nil {
			entries = append(entries, entry{name, info.Size()})
		}
		return err
	})
	return entries, err
}

func (d *localFolder) read(_ context.Context, name string) ([]byte, error) {
	return d.root.ReadFile(name)
}

func (d *localFolder) write(ctx context.Context, name string, content []byte) error {
	staged := filepath.Join(d.stage, rand.Text()+".tmp")
	if err := os.WriteFile(staged, content, 0o644); err != nil {
		return err
	}
	return d.move(ctx, staged, name)
}

func (d *localFolder) move(_ context.Context, staged, name string) error {
	staged, err := filepath.Rel(d.url(), staged)
	if err != nil {
		return err
	}
	if err := errors.Join(d.sync(staged), d.root.MkdirAll(path.Dir(name), 0o755)); err != nil {
		return err
	}
	if err := d.root.Rename(staged, name); err != nil {
		return err
	}
	for name != "." && err == nil {
		name = path.Dir(name)
		err = d.sync(name)
	}
	return err
}

func (d *localFolder) remove(_ context.Context, name string) error {
	d.tidying.Lock()
	defer d.tidying.Unlock()
	if err := d.root.Remove(name); err != nil {
		return err
	}
	dir := path.Dir(name)
	for dir != "." && d.root.Remove(dir) == nil { // which fails unless it is empty
		dir = path.Dir(dir)
	}
	return d.sync(dir)
}

func (d *localFolder) sync(name string) error {
	f, err := d.root.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
