package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"tarn/internal/lake"
	"tarn/internal/state"
	"tarn/internal/storage"
)

// ErrThere says that a move has nothing to do.
var ErrThere = errors.New("the lake is where the settings say already")

// serverSilence is how long after its last report a server on another machine is taken to run.
const serverSilence = 30 * time.Second

// Move copies a lake that nothing else uses to another place, and leaves the old one as it was. If both have the same
// folder, the old lake goes into a subfolder first.
func Move(ctx context.Context, from, to Place, tally *Tally) (Result, error) {
	folder, err := storage.NewDisk(to.Dir)
	if err != nil {
		return Result{}, err
	}
	old, oldErr := os.Stat(from.Dir)
	if own, err := os.Stat(to.Dir); err != nil || oldErr != nil || !os.SameFile(old, own) {
		return move(ctx, from, to, tally, errors.New("the lake has been moved there before"))
	}
	there, notThere := to.open(ctx)
	if notThere == nil {
		return Result{Location: there.Root()}, cmp.Or(errors.Join(there.TakeRoot(ctx), there.Close()), ErrThere)
	}
	if _, err := os.Stat(folder.Path(lake.MovingMark)); err != nil {
		here, err := from.open(ctx)
		if err != nil {
			return Result{}, fmt.Errorf("%w\nWith the new settings: %w\n--from-config names the settings that the lake has now", err, notThere)
		}
		_ = here.Close() // it was only opened
	}
	lock, err := folder.Lock("locks/move")
	if err != nil {
		return Result{}, err
	}
	defer lock.Close()
	kept, err := storage.ReadFile(folder, lake.MovingMark)
	if errors.Is(err, fs.ErrNotExist) {
		kept, err = begin(ctx, folder, from, to)
	}
	if err == nil {
		err = setAside(folder, string(kept))
	}
	if err != nil {
		return Result{}, err
	}
	from.Dir = folder.Path(string(kept))
	result, err := move(ctx, from, to, tally, ErrThere)
	if err != nil && !errors.Is(err, ErrThere) {
		return result, fmt.Errorf("%w\nThe lake is whole in %s. The same command goes on from here", err, from.Dir)
	}
	return result, folder.Remove(lake.MovingMark)
}

func move(ctx context.Context, from, to Place, tally *Tally, ifDone error) (Result, error) {
	source, err := openAlone(ctx, from, to)
	if err != nil {
		return Result{}, err
	}
	defer source.Close()
	j := &job{from: source, link: true, tally: tally}
	j.handOver = func() error {
		if err := j.unchanged(ctx); err != nil || source.Root() != j.to.Root() {
			return err
		}
		// Its sweep would take the new lake's files.
		return source.DB().SetJourney(ctx, state.Journey{Other: j.to.Path(""), Stage: state.Left})
	}
	result, err := j.copyTo(ctx, destination{to, source.Path(""), true}, ifDone)
	if result.Kept = from.Dir; err != nil {
		return result, fmt.Errorf("move to %s: %w", to, err)
	}
	return result, nil
}

func openAlone(ctx context.Context, p, to Place) (*lake.Lake, error) {
	if p.Services.Database != "" && p.Services.Database == to.Services.Database {
		return nil, errors.New("a move fills a new database: create one, and set database to it in tarn.yaml")
	}
	dir, _ := filepath.Abs(to.Dir) // Move has done so
	l, err := p.open(ctx, lake.Leaving(dir))
	if err != nil {
		return nil, err
	}
	if err = l.Occupy(); err == nil {
		err = refuseServers(ctx, l.DB())
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("the lake in %s cannot be moved: %w", p.Dir, err), l.Close())
	}
	return l, nil
}

func refuseServers(ctx context.Context, db *state.DB) error {
	reports, err := db.Reports(ctx, time.Now().Add(-serverSilence))
	if len(reports) > 0 {
		return fmt.Errorf("%d server(s) have reported in the last %v: stop them", len(reports), serverSilence)
	}
	return err
}

// unchanged finds the writers on other machines, which no lock of the folder keeps out.
func (j *job) unchanged(ctx context.Context) error {
	names, err := j.from.Tables(ctx)
	changed := len(names) != len(j.tables)
	for i := 0; i < len(j.tables) && err == nil; i++ {
		var now *lake.Table
		now, err = j.from.Find(ctx, j.tables[i].Name)
		changed = changed || now == nil || now.SnapshotID != j.tables[i].SnapshotID
	}
	if err == nil && changed {
		err = errors.New("another machine has written to the lake meanwhile: stop it, and run this again")
	}
	return cmp.Or(err, refuseServers(ctx, j.from.DB()))
}

// begin checks both places, and then closes the folder to others. It names the subfolder for the old lake.
func begin(ctx context.Context, folder *storage.Disk, from, to Place) (kept []byte, err error) {
	source, err := openAlone(ctx, from, to)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	if (from.Services.Database != "" || from.Services.Catalog != "") && !source.Remote() {
		return nil, errors.New("its database or catalog knows this lake by its folder: name that with --from, and a new one with --lake")
	}
	kept = []byte("before-move-" + time.Now().UTC().Format("20060102T150405.000"))
	// An empty folder stands for this one, as it will be once it is cleared.
	trial := filepath.Join(source.ScratchDir(), string(kept))
	defer os.RemoveAll(trial)
	if err := (destination{Place{trial, to.Services}, trial, true}).check(ctx, source); err != nil {
		return nil, fmt.Errorf("move to %s: %w", to, err)
	}
	draft := lake.MovingMark + ".draft"
	if err := errors.Join(storage.Withdraw(folder, draft), storage.WriteFile(folder, draft, kept)); err != nil {
		return nil, err
	}
	return kept, folder.Rename(draft, lake.MovingMark)
}

// setAside moves the lake's own files into a subfolder, which gets its name once it has them all. The id index stays, and is still right.
func setAside(folder *storage.Disk, kept string) error {
	if _, err := os.Stat(folder.Path(kept)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	partial := kept + ".partial"
	if err := folder.MakeDir(partial); err != nil {
		return err
	}
	for _, name := range slices.Concat(lake.Bindings, ownDirs) {
		if err := folder.Rename(name, partial+"/"+name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return folder.Rename(partial, kept)
}
