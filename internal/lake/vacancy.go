package lake

import (
	"context"
	"fmt"

	"tarn/internal/storage"
)

// sweptDirs are those of a folder in which a lake removes what it does not know.
var sweptDirs = []string{tablesDir, idsDir, storage.ScratchDir, cacheDir, ResultsDir}

// checkFolderEmpty keeps a lake out of a folder with such files, unless a rival has just begun to use it for the same lake.
func (l *Lake) checkFolderEmpty(rivalCame func() bool, otherwise string) error {
	if storage.Asked(l.disk, MovingMark) { // what is left there is the lake's own
		return nil
	}
	for _, dir := range sweptDirs {
		if entries, err := l.disk.List(dir); err != nil {
			return err
		} else if len(entries) > 0 && !rivalCame() {
			return fmt.Errorf("the folder holds other files already, such as %s, which the lake would remove: choose another%s", l.Path(entries[0].Name), otherwise)
		}
	}
	return nil
}

// checkEmpty keeps a new lake from files that its sweep would take for its own.
func (l *Lake) checkEmpty(ctx context.Context) error {
	made := func() bool {
		db, err := l.openDatabase(ctx)
		return err == nil && db.Close() == nil
	}
	if err := l.checkFolderEmpty(made, ", or if it is a lake's, put its "+databaseName+" back"); err != nil || l.remote == nil || l.inheritedID() != "" {
		return err
	}
	for _, dir := range []string{tablesDir, ArchiveDir} {
		entries, err := l.store.List(dir)
		if err != nil {
			return storageError(err)
		}
		if len(entries) == 0 {
			continue
		}
		if id, err := l.claimant(ctx, firstContact); id != "" || err != nil { // a rival has made the lake meanwhile
			return err
		}
		return fmt.Errorf("storage %s has files under %s/ that belong to no lake: choose another prefix", l.Root(), dir)
	}
	return nil
}
