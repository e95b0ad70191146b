package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"tarn/internal/lake"
	"tarn/internal/storage"
)

const (
	databaseName = "tarn.db"
	// A backup on S3 is a lake with its storage there. What such a lake has in its folder lies beside the tables, and
	// waits in a subfolder of workDir while it is made or restored.
	workDir = "transfers"
)

var errBackedUp = errors.New("it holds a backup already: give each its own folder or prefix")

func workPlace(dir, url string) Place {
	url = strings.TrimRight(url, "/")
	return Place{filepath.Join(dir, workDir, fmt.Sprintf("%016x", xxh3.HashString(url))), lake.Services{Storage: url}}
}

// Backup copies a lake, which may be in use, to a folder or an s3:// URL. The copy has all that was acknowledged before it began.
func Backup(ctx context.Context, from *lake.Lake, target string, tally *Tally) (result Result, err error) {
	switch {
	case from.DB() == nil:
		return result, fmt.Errorf("there is no lake in %s", from.Path(""))
	case within(target, from.Root()) || within(target, from.Path("")):
		err = errors.New("it lies inside the lake")
	case storage.IsS3(target):
		result, err = backupToS3(ctx, from, workPlace(from.Path(""), target), tally)
	default:
		result, err = (&job{from: from, tally: tally}).copyTo(ctx, destination{Place: Place{Dir: target}, origin: from.Root()}, errBackedUp)
	}
	if err != nil {
		return result, fmt.Errorf("back up to %s: %w", target, err)
	}
	return result, nil
}

func within(target, root string) bool {
	if !storage.IsS3(target) {
		target, _ = filepath.Abs(target) // opening it tells
	}
	return strings.HasPrefix(target+"/", root+"/")
}

func backupToS3(ctx context.Context, from *lake.Lake, work Place, tally *Tally) (Result, error) {
	target, err := storage.OpenS3(ctx, work.Services.Storage)
	if err != nil {
		return Result{}, err
	}
	target.ScratchDir = from.ScratchDir()
	if _, err := target.Size(ctx, databaseName); !errors.Is(err, fs.ErrNotExist) {
		return Result{}, cmp.Or(err, errBackedUp)
	}
	// An earlier attempt has claimed the prefix before it wrote anything else.
	if _, err = target.Size(ctx, lake.ClaimName); errors.Is(err, fs.ErrNotExist) {
		err = refuseFiles(target, folderDirs, target.URL)
	}
	if err != nil {
		return Result{}, err
	}
	folder, err := storage.NewDisk(work.Dir)
	if err != nil {
		return Result{}, err
	}
	lock, err := from.Local().Lock(path.Join("locks", filepath.Base(work.Dir)+".backup"))
	if err != nil {
		return Result{}, err
	}
	defer lock.Close()
	result, err := (&job{from: from, tally: tally}).copyTo(ctx, destination{Place: work, origin: from.Root()}, nil)
	if err == nil {
		err = copyFolder(ctx, carrier{folder, target, false, &Tally{}})
	}
	if err != nil {
		return result, err
	}
	return result, os.RemoveAll(work.Dir)
}

// copyFolder copies what a closed lake on S3 keeps in its folder. The database comes last, and says that the rest is there.
func copyFolder(ctx context.Context, c carrier) error {
	for _, dir := range folderDirs {
		if err := mirrorAll(ctx, c, dir, "", nil); err != nil {
			return err
		}
	}
	database, err := c.from.Open(databaseName)
	if err != nil {
		return err
	}
	defer database.Close()
	return c.carry(ctx, databaseName, database, false)
}

// Restore makes a lake of a backup, which it leaves as it is.
func Restore(ctx context.Context, backup string, to Place, tally *Tally) (Result, error) {
	from := Place{Dir: backup}
	var options []lake.Option
	if storage.IsS3(backup) || isReadOnly(backup) {
		from, options = workPlace(to.Dir, backup), append(options, lake.Fetched())
		defer func() {
			_ = os.RemoveAll(from.Dir)
			_ = os.Remove(filepath.Dir(from.Dir)) // unless it holds others
		}()
		var err error
		if storage.IsS3(backup) {
			err = fetchFolder(ctx, from)
		} else {
			from.Services, err = lake.Services{}, linkFolder(ctx, backup, from.Dir)
		}
		if err != nil {
			return Result{}, fmt.Errorf("read the backup in %s: %w", backup, err)
		}
	}
	source, err := from.open(ctx, options...)
	if err != nil {
		return Result{}, err
	}
	defer source.Close()
	result, err := (&job{from: source, tally: tally}).copyTo(ctx, destination{Place: to, origin: source.Root()}, lake.ErrTaken)
	if err != nil {
		return result, fmt.Errorf("restore to %s: %w", to, err)
	}
	return result, nil
}

func isReadOnly(dir string) bool {
	info, err := os.Stat(dir)
	return err == nil && (info.Mode()&0o222 == 0 || unix.Access(dir, unix.W_OK) != nil)
}

// linkFolder makes a folder stand for a lake that cannot be written to, as opening its database would.
func linkFolder(ctx context.Context, dir, standIn string) error {
	source, sourceErr := storage.NewDisk(dir)
	folder, err := storage.NewDisk(standIn)
	if err = errors.Join(sourceErr, err, os.RemoveAll(standIn), os.MkdirAll(standIn, 0o700)); err != nil {
		return err
	}
	for _, name := range ownDirs {
		err = errors.Join(err, os.Symlink(source.Path(name), folder.Path(name)))
	}
	names := []string{databaseName}
	if storage.Asked(source, databaseName+"-wal") {
		names = append(names, databaseName+"-wal")
	}
	return errors.Join(err, carrier{source, folder, false, &Tally{}}.mirror(ctx, ".", names))
}

func fetchFolder(ctx context.Context, work Place) error {
	source, err := storage.OpenS3(ctx, work.Services.Storage)
	if err != nil {
		return err
	}
	if _, err := source.Size(ctx, databaseName); errors.Is(err, fs.ErrNotExist) {
		return errors.New("there is none, or it is unfinished")
	}
	folder, err := storage.NewDisk(work.Dir)
	if err = errors.Join(err, os.RemoveAll(work.Dir)); err != nil {
		return err
	}
	if err := copyFolder(ctx, carrier{source, folder, false, &Tally{}}); err != nil {
		return err
	}
	return os.Chmod(folder.Path(databaseName), 0o600)
}
