package lake

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"golang.org/x/sync/errgroup"

	"tarn/internal/columnar"
)

// filesAtOnce is how many small files are read or written side by side, since each may be a request to S3.
const filesAtOnce = 16

// A relocation writes a table's manifests and position deletes anew, with the locations of another root, since Iceberg
// has no relative ones. Data files keep their names, and deletes their origins, so derived data still covers the table.
type relocation struct {
	from *Table
	to   *Lake
	// layout is the table without snapshots, as its new catalog numbers it.
	layout table.Metadata

	manifests sync.Map // old name to a func() (iceberg.ManifestFile, error)
	deletes   sync.Map // old name to a func() (*File, error)
}

// once lets the snapshots that share a file share its successor.
func once[T any](made *sync.Map, name string, build func() (T, error)) (T, error) {
	get, _ := made.LoadOrStore(name, sync.OnceValues(build))
	return get.(func() (T, error))()
}

// snapshots relocates those given, and returns them in the same order.
func (r *relocation) snapshots(ctx context.Context, snapshots []table.Snapshot) ([]table.Snapshot, error) {
	moved := slices.Clone(snapshots)
	writers, ctx := errgroup.WithContext(ctx)
	writers.SetLimit(filesAtOnce)
	for i := range moved {
		writers.Go(func() error { return r.snapshot(ctx, &moved[i]) })
	}
	return moved, writers.Wait()
}

func (r *relocation) snapshot(ctx context.Context, s *table.Snapshot) error {
	list, err := r.from.lake.readManifestList(s.ManifestList)
	for i := 0; i < len(list) && err == nil; i++ {
		list[i], err = once(&r.manifests, nameAt(list[i].FilePath()), func() (iceberg.ManifestFile, error) { return r.manifest(ctx, list[i]) })
	}
	if err != nil {
		return err
	}
	w := snapshotWriter{lake: r.to, table: r.from.Name, id: s.SnapshotID, sequence: s.SequenceNumber, parent: s.ParentSnapshotID}
	s.ManifestList, err = w.writeList(list)
	if s.Summary != nil {
		s.Summary = &table.Summary{Operation: s.Summary.Operation, Properties: maps.Clone(s.Summary.Properties)}
	}
	return err
}

func (r *relocation) manifest(ctx context.Context, old iceberg.ManifestFile) (iceberg.ManifestFile, error) {
	name, oldSpec := nameAt(old.FilePath()), r.from.metadata.PartitionSpecByID(int(old.PartitionSpecID()))
	if oldSpec == nil {
		return nil, Damaged(name, fmt.Errorf("the table has no partition spec %d", old.PartitionSpecID()))
	}
	content, err := r.from.lake.readSummed(name)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return nil, err
	}
	entries, err := iceberg.ReadManifest(old, bytes.NewReader(content), false)
	if listed := int(old.AddedDataFiles() + old.ExistingDataFiles() + old.DeletedDataFiles()); err == nil && len(entries) != listed {
		err = fmt.Errorf("it holds %d of %d files", len(entries), listed)
	}
	if err != nil {
		return nil, Damaged(name, err)
	}
	fields := fieldsOfSpec(oldSpec)
	spec := findSpec(r.layout.PartitionSpecs(), fields)
	var out bytes.Buffer
	m, err := iceberg.NewManifestWriter(formatVersion, &out, *spec, schemaOf(r.layout, spec), old.SnapshotID(), iceberg.WithManifestWriterContent(old.ManifestContent()))
	if err != nil {
		return nil, err
	}
	record := map[iceberg.ManifestEntryStatus]func(iceberg.ManifestEntry) error{
		iceberg.EntryStatusADDED: m.Add, iceberg.EntryStatusEXISTING: m.Existing, iceberg.EntryStatusDELETED: m.Delete,
	}
	for _, entry := range entries {
		f, err := r.file(committedFile(entry, oldSpec, fields), entry.Status() != iceberg.EntryStatusDELETED)
		if err != nil {
			return nil, err
		}
		data, err := r.to.dataFile(f, *spec, r.layout)
		if err != nil {
			return nil, err
		}
		moved := iceberg.NewManifestEntry(entry.Status(), new(entry.SnapshotID()), new(entry.SequenceNum()), entry.FileSequenceNum(), data)
		if err := record[entry.Status()](moved); err != nil {
			return nil, err
		}
	}
	w := snapshotWriter{lake: r.to, table: r.from.Name}
	written, err := w.finishManifest(m, &out)
	if err != nil {
		return nil, err
	}
	return rebuilt(written).SequenceNum(old.SequenceNum(), old.MinSequenceNum()).Build(), nil
}

// file is a manifest's file as it is under the new root. One that is not live may be gone, and is only named.
func (r *relocation) file(f *File, live bool) (*File, error) {
	moved := *f
	if f.isDelete() && live {
		written, err := once(&r.deletes, f.Name, func() (*File, error) {
			positions, err := r.from.lake.deletedPositions(&columnar.GroupReader{}, []*File{f})
			if err != nil {
				return nil, err
			}
			return (&Table{Name: r.from.Name, lake: r.to}).writeDeletes(&File{Name: f.target, tuple: f.tuple}, positions, f.Origin())
		})
		if err == nil {
			err = r.to.AwaitUploads(written)
		}
		if err != nil {
			return nil, err
		}
		moved = *written
	}
	moved.entry = new(*f.entry)
	moved.entry.location = r.to.location(moved.Name)
	return &moved, nil
}
