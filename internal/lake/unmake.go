package lake

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"

	"tarn/internal/state"
)

// vacancy says how a folder was before a lake was made in it.
type vacancy struct{ empty, missing bool }

func vacancyOf(dir string) vacancy {
	entries, err := os.ReadDir(dir)
	missing := errors.Is(err, fs.ErrNotExist)
	return vacancy{empty: missing || err == nil && len(entries) == 0, missing: missing}
}

// Unmake follows a command that has failed, and only Close may follow it. It takes back a lake that this process has made in
// a vacant folder, unless anybody has stored something in it, put a file beside it or has it open. One with outside services stays.
func (l *Lake) Unmake(ctx context.Context) error {
	if !l.before.empty || l.db.Kind != state.SQLite || l.Remote() || l.services.Catalog != "" {
		return nil
	}
	if alone, _ := l.presence.TryLock(); !alone {
		return nil
	}
	if blank, err := l.db.Blank(ctx); !blank {
		return err
	}
	entries, err := os.ReadDir(l.Path(""))
	// In this order, since the lock keeps newcomers out while the database stands.
	own := append(slices.Clone(sweptDirs), ArchiveDir, StreamDir, ServersDir, databaseName+"-wal", databaseName+"-shm", databaseName, path.Dir(openLock))
	if err != nil || slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !slices.Contains(own, e.Name()) }) {
		return err
	}
	if err := l.db.Close(); err != nil {
		return err
	}
	for _, name := range own {
		err = errors.Join(err, os.RemoveAll(l.Path(name)))
	}
	if l.before.missing {
		_ = os.Remove(l.Path("")) // unless a newcomer is making a lake in it
	}
	return err
}
