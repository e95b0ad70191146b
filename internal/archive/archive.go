// Package archive keeps a copy of the decoded stream, rejects included, as compressed JSON Lines by arrival hour.
//
// A file is DAY/HOUR/PARTITION_FIRST_LAST.jsonl.zst, and holds all events of the records FIRST to LAST. It is written
// under another name and renamed when durable, so the names alone say how far the archive has come. Files are
// published every minute, and an hour's small ones are then joined. A file whose range lies within another's is a
// leftover of that, and is ignored.
package archive

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"

	"tarn/internal/storage"
	"tarn/internal/stream"
)

const (
	hourLayout  = "2006-01-02/15"
	fileSuffix  = ".jsonl.zst"
	draftSuffix = ".draft"
	// straggle is how much earlier than its file's hour an event may have arrived. Requests around the turn of the
	// hour reach the stream in any order, and must not start a file each.
	straggle = time.Minute
)

// Archive is the archive in a folder of a store. Any number of processes may read it.
type Archive struct {
	store  storage.Store
	folder storage.Local
	bucket *storage.S3 // nil if the store is the folder
	dir    string
	locks  storage.Locks
}

// New returns the archive in dir. The folder is made by the first write.
func New(store storage.Local, dir string) *Archive {
	return &Archive{store: store, folder: store, dir: dir, locks: storage.FileLocks{Folder: store}}
}

// Under has the archive use other locks than its folder's.
func (a *Archive) Under(locks storage.Locks) *Archive {
	a.locks = locks
	return a
}

type file struct {
	hour        time.Time
	partition   string
	first, last stream.Position
	size        int64
	oldest      bool // of its partition
}

func (a *Archive) name(f file) string {
	return path.Join(a.dir, f.hour.Format(hourLayout), f.partition+"_"+string(f.first)+"_"+string(f.last)+fileSuffix)
}

// list returns the files that count, by partition and position, and the drafts and leftovers by partition.
func (a *Archive) list() (files []file, waste map[string][]string, err error) {
	entries, err := a.store.List(a.dir)
	if err != nil {
		return nil, nil, err
	}
	waste = map[string][]string{}
	var all []file
	for _, entry := range entries {
		hour, err := time.Parse(hourLayout, strings.TrimPrefix(path.Dir(entry.Name), a.dir+"/"))
		base, published := strings.CutSuffix(path.Base(entry.Name), fileSuffix)
		switch parts := strings.Split(base, "_"); {
		case err != nil || len(parts) != 3:
		case published:
			all = append(all, file{hour: hour, partition: parts[0], first: stream.Position(parts[1]), last: stream.Position(parts[2]), size: entry.Size})
		case strings.HasSuffix(base, draftSuffix):
			waste[parts[0]] = append(waste[parts[0]], entry.Name)
		}
	}
	slices.SortFunc(all, func(a, b file) int {
		return cmp.Or(cmp.Compare(a.partition, b.partition), cmp.Compare(a.first, b.first), cmp.Compare(b.last, a.last))
	})
	for _, f := range all {
		if n := len(files); n > 0 && files[n-1].partition == f.partition && f.last <= files[n-1].last {
			waste[f.partition] = append(waste[f.partition], a.name(f))
		} else {
			f.oldest = n == 0 || files[n-1].partition != f.partition
			files = append(files, f)
		}
	}
	return files, waste, nil
}

func (a *Archive) listPartition(partition string) (files []file, waste []string, err error) {
	files, wastes, err := a.list()
	return slices.DeleteFunc(files, func(f file) bool { return f.partition != partition }), wastes[partition], err
}

// Usage is what an archive holds.
type Usage struct {
	Files int
	Bytes int64
	// Last has each partition's newest archived record. It is for reports: trim by Copier.Position, which is durable.
	Last map[string]stream.Position
}

// Usage looks at the files.
func (a *Archive) Usage() (Usage, error) {
	files, _, err := a.list()
	u := Usage{Files: len(files), Last: map[string]stream.Position{}}
	for _, f := range files {
		u.Bytes += f.size
		u.Last[f.partition] = f.last
	}
	return u, err
}
