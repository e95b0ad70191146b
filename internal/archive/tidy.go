package archive

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"path"
	"time"

	"tarn/internal/storage"
	"tarn/internal/stream"
)

const (
	// smallFileBytes is the size under which a file is worth joining to its neighbours.
	smallFileBytes = 8 << 20
	// joinDelay lets an hour's last file be published before the hour is joined, so that it is joined once.
	joinDelay = 5 * time.Minute
)

func (a *Archive) createDraft(f file) (string, storage.Writer, error) {
	if a.bucket != nil {
		upload, err := a.bucket.NewUpload()
		return "", upload, err
	}
	name := a.name(f) + "." + rand.Text() + draftSuffix
	w, err := a.store.Create(name)
	return name, w, err
}

// finishDraft publishes a draft as f, or removes it if writing it ended in an error.
func (a *Archive) finishDraft(name string, w storage.Writer, f file, written error) error {
	if upload, remote := w.(*storage.Upload); remote {
		if written == nil {
			written = upload.Replace(a.name(f))
		}
		return errors.Join(written, upload.Close())
	}
	if err := errors.Join(written, w.Close()); err != nil {
		return errors.Join(err, a.store.Remove(name))
	}
	return a.folder.Rename(name, a.name(f))
}

// join publishes the bytes of parts as f. Zstandard frames in a row are a valid file, so nothing is recompressed.
func (a *Archive) join(f file, parts []file) error {
	name, w, err := a.createDraft(f)
	if err != nil {
		return err
	}
	for i := 0; i < len(parts) && err == nil; i++ {
		var r storage.Reader
		if r, err = a.store.Open(a.name(parts[i])); err == nil {
			_, err = io.Copy(w, io.NewSectionReader(r, 0, r.Size()))
			err = errors.Join(err, r.Close())
		}
	}
	return a.finishDraft(name, w, f, err)
}

// hollow publishes as f a file without events, which follows the position prior.
func (a *Archive) hollow(f file, prior stream.Position) error {
	name, w, err := a.createDraft(f)
	if err != nil {
		return err
	}
	_, err = w.Write(priorFrame(prior))
	return a.finishDraft(name, w, f, err)
}

// Tidy does for a partition that its stream no longer has what Run does between files.
func (c *Copier) Tidy(ctx context.Context) error {
	lock, err := c.archive.locks.Take(ctx, c.archive.lockName(c.partition))
	if errors.Is(err, storage.ErrLocked) {
		return nil
	} else if err != nil {
		return err
	}
	defer lock.Release()
	return c.tidy(time.Now())
}

// tidy removes what has expired or was left over, and joins the small files of past hours. No draft may be open.
func (c *Copier) tidy(now time.Time) error {
	a := c.archive
	files, waste, err := a.listPartition(c.partition)
	if err != nil {
		return err
	}
	if len(waste) > 0 {
		if err := a.removeWaste(files, waste); err != nil {
			return err
		}
	}
	for kept := false; len(files) > 0; {
		run := files[:smallRun(files)]
		files = files[len(run):]
		whole := run[0]
		whole.last = run[len(run)-1].last
		age := now.Sub(whole.hour.Add(time.Hour))
		switch kept = kept || age <= c.options.Retention; {
		case age > c.options.Retention && kept:
			// A spill has put these behind later events. Their names stay as long as those, or there would be a gap.
			for _, f := range run {
				if f.size > int64(len(priorFrame(""))) {
					err = errors.Join(err, a.hollow(f, ""))
				}
			}
		case age > c.options.Retention && len(files) > 0:
			err = a.remove(run)
		case age > c.options.Retention:
			// The newest name holds the position, so that file is emptied instead.
			if newest := run[len(run)-1]; newest.size > 0 {
				err = a.join(newest, nil)
			}
			err = errors.Join(err, a.remove(run[:len(run)-1]))
		case age > joinDelay && len(run) > 1:
			if err = a.join(whole, run); err == nil {
				err = a.remove(run)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// smallRun counts the first file and, if it is small, the small files of its hour that follow.
func smallRun(files []file) int {
	n := 0
	for n < len(files) && files[n].hour.Equal(files[0].hour) && files[n].size < smallFileBytes {
		n++
	}
	return max(n, 1)
}

func (a *Archive) remove(files []file) (err error) {
	for _, f := range files {
		err = errors.Join(err, a.store.Remove(a.name(f)))
	}
	return err
}

// removeWaste first makes sure of the files that replace leftovers: their writer may have died before syncing a name.
func (a *Archive) removeWaste(files []file, waste []string) error {
	folders := map[string]bool{}
	for _, name := range waste {
		folders[path.Dir(name)] = true
	}
	for _, f := range files {
		if folders[path.Dir(a.name(f))] {
			if err := a.harden(f); err != nil {
				return err
			}
		}
	}
	for _, name := range waste {
		if err := a.store.Remove(name); err != nil {
			return err
		}
	}
	return nil
}
