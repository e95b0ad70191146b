package erase

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"tarn/internal/lake"
	"tarn/internal/query"
	"tarn/internal/state"
	"tarn/internal/storage"
)

const (
	// cleanedMark holds the number of the last erasure that a node's own folder was cleaned for.
	cleanedMark = "locks/cleaned"
	// folderPatience is how long an erasure waits for a server to clean its folder.
	folderPatience = 2 * state.Silence
	namedFolders   = 10
)

// CleanFolder removes from a node's own folder what erasures on other nodes could not: results, cached files, id hashes and
// temporary data. It comes before any other use of the folder, and a server repeats it.
func CleanFolder(ctx context.Context, l *lake.Lake, served bool) error {
	if !l.OwnFolder() {
		return nil
	}
	last, ago, err := l.DB().LastErasure(ctx)
	if err != nil {
		return err
	}
	host, _ := os.Hostname() // it only tells folders apart
	folder := state.Folder{Place: host + ":" + l.Path(""), Served: served}
	mark, _ := storage.ReadFile(l.Local(), cleanedMark) // without one, it is cleaned again
	number := strconv.FormatInt(last, 10)
	if string(mark) == number {
		return l.DB().SetFolder(ctx, folder, last)
	}
	if last > 0 {
		if err := errors.Join(l.SweepFolder(ctx, time.Now().Add(-ago)), forgetAnswers(l)); err != nil {
			return errors.Join(err, l.DB().SetFolder(ctx, folder, 0))
		}
	}
	if err := errors.Join(l.DB().SetFolder(ctx, folder, last), os.MkdirAll(l.Path("locks"), 0o755)); err != nil {
		return err
	}
	return os.WriteFile(l.Path(cleanedMark), []byte(number), 0o644)
}

// forgetAnswers removes the folder's results, and has its servers end the processes that may remember some.
func forgetAnswers(l *lake.Lake) error {
	return errors.Join(query.ForgetResults(l), storage.Withdraw(l.Local(), erasedMark), storage.Ask(l.Local(), erasedMark))
}

// cleanFolders follows a sweep that began at some time. It waits for the folders that servers look after.
func (e *Eraser) cleanFolders(ctx context.Context, began time.Time) error {
	l := e.Lake
	if !l.OwnFolder() {
		return errors.Join(l.ClearCache(), forgetAnswers(l))
	}
	number, err := l.DB().AddErasure(ctx, time.Since(began))
	if err == nil {
		err = CleanFolder(ctx, l, false)
	}
	for end := time.Now().Add(folderPatience); err == nil && time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
		var behind []state.Folder
		if behind, err = l.DB().FoldersBehind(ctx, number); len(behind) == 0 || !behind[0].Served {
			break
		}
	}
	return err
}

// unreachedFolders describes those that have not been cleaned since the last erasure.
func (e *Eraser) unreachedFolders(ctx context.Context) (notes []string, err error) {
	l := e.Lake
	if !l.OwnFolder() {
		return nil, nil
	}
	if len(l.Services().Streams) == 0 {
		notes = append(notes, "the disk stream of a collector that runs on another folder than "+l.Path("")+": run `tarn forget` there too")
	}
	last, _, err := l.DB().LastErasure(ctx)
	if err != nil {
		return nil, err
	}
	behind, err := l.DB().FoldersBehind(ctx, last)
	for _, f := range behind[:min(len(behind), namedFolders)] {
		notes = append(notes, "the results, cache, id index and temporary files in "+f.Place+", until tarn next runs there")
	}
	if more := len(behind) - namedFolders; more > 0 {
		notes = append(notes, fmt.Sprintf("the same in %d more folder(s) of nodes that do not run", more))
	}
	return notes, err
}
