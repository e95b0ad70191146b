package lake

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"

	"github.com/apache/iceberg-go"
	"golang.org/x/sync/errgroup"

	"tarn/internal/storage"
)

const (
	formatVersion = 2
	// A commit merges the manifests of fewer than fullManifest files once there are maxSmallManifests of them.
	fullManifest      = 1000
	maxSmallManifests = 8
)

// manifest is a manifest file and its live entries. Snapshots share it.
type manifest struct {
	iceberg.ManifestFile
	files []*File
}

func (l *Lake) readManifestList(location string) ([]iceberg.ManifestFile, error) {
	content, err := storage.ReadFile(l.store, nameAt(location))
	if err != nil {
		return nil, err
	}
	list, err := iceberg.ReadManifestList(bytes.NewReader(content))
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", nameAt(location), err)
	}
	return list, nil
}

// readManifests reads a snapshot's manifests, except those that another state of the table has read already.
func (l *Lake) readManifests(listLocation string, other *Table) ([]*manifest, error) {
	list, err := l.readManifestList(listLocation)
	if err != nil {
		return nil, err
	}
	known := map[string]*manifest{}
	if other != nil {
		for _, m := range other.manifests {
			known[m.FilePath()] = m
		}
	}
	manifests := make([]*manifest, len(list))
	var readers errgroup.Group
	readers.SetLimit(runtime.GOMAXPROCS(0))
	for i, file := range list {
		if manifests[i] = known[file.FilePath()]; manifests[i] == nil {
			readers.Go(func() (err error) {
				manifests[i], err = l.readManifest(file)
				return err
			})
		}
	}
	return manifests, readers.Wait()
}

func (l *Lake) readManifest(file iceberg.ManifestFile) (*manifest, error) {
	name := nameAt(file.FilePath())
	content, err := storage.ReadFile(l.store, name)
	if err != nil {
		return nil, err
	}
	entries, err := iceberg.ReadManifest(file, bytes.NewReader(content), true)
	if listed := int(file.AddedDataFiles() + file.ExistingDataFiles()); err == nil && len(entries) != listed {
		err = fmt.Errorf("it holds %d of %d files", len(entries), listed)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", name, err)
	}
	m := &manifest{ManifestFile: file}
	for _, entry := range entries {
		m.files = append(m.files, committedFile(entry))
	}
	return m, nil
}

// snapshotWriter writes the manifests of one new snapshot.
type snapshotWriter struct {
	lake     *Lake
	table    string
	id       int64
	sequence int64
	parent   *int64
	schema   *iceberg.Schema
	spec     iceberg.PartitionSpec
	mergeAll bool // the small manifests, however few
}

// write returns the location of a manifest list that has the old manifests' files, less removed and plus added.
func (w *snapshotWriter) write(old []*manifest, added []*File, removed map[string]bool) (string, error) {
	var list []iceberg.ManifestFile
	for _, content := range []iceberg.ManifestContent{iceberg.ManifestContentData, iceberg.ManifestContentDeletes} {
		own := slices.DeleteFunc(slices.Clone(old), func(m *manifest) bool { return m.ManifestContent() != content || len(m.files) == 0 })
		small := 0
		for _, m := range own {
			if len(m.files) < fullManifest {
				small++
			}
		}
		var carried []*File
		for _, m := range own {
			merge := (w.mergeAll || small >= maxSmallManifests) && len(m.files) < fullManifest
			if merge || slices.ContainsFunc(m.files, func(f *File) bool { return removed[f.Name] }) {
				carried = append(carried, m.files...)
			} else {
				list = append(list, m.ManifestFile)
			}
		}
		fresh := slices.DeleteFunc(slices.Clone(added), func(f *File) bool { return f.isDelete() != (content == iceberg.ManifestContentDeletes) })
		// Only an empty table changes its spec, so files of another one are all being removed.
		carried = slices.DeleteFunc(carried, func(f *File) bool { return int(f.entry.DataFile().SpecID()) != w.spec.ID() && removed[f.Name] })
		if len(fresh)+len(carried) > 0 {
			m, err := w.writeManifest(content, fresh, carried, removed)
			if err != nil {
				return "", err
			}
			list = append(list, m)
		}
	}
	var out bytes.Buffer
	if err := iceberg.WriteManifestList(formatVersion, &out, w.id, w.parent, &w.sequence, 0, list); err != nil {
		return "", err
	}
	name := fileName(w.table, metadataDir, "snap-"+uniqueName()+".avro")
	return w.lake.location(name), storage.WriteFile(w.lake.store, name, out.Bytes())
}

func (w *snapshotWriter) writeManifest(content iceberg.ManifestContent, added, carried []*File, removed map[string]bool) (iceberg.ManifestFile, error) {
	var out bytes.Buffer
	m, err := iceberg.NewManifestWriter(formatVersion, &out, w.spec, w.schema, w.id, iceberg.WithManifestWriterContent(content))
	if err != nil {
		return nil, err
	}
	for _, f := range added {
		data, err := w.lake.dataFile(f, w.spec)
		if err != nil {
			return nil, err
		}
		var sequence *int64
		if f.Sequence != 0 {
			sequence = &f.Sequence // a file that comes back keeps its place among deletes
		}
		if err := m.Add(iceberg.NewManifestEntry(iceberg.EntryStatusADDED, &w.id, sequence, nil, data)); err != nil {
			return nil, err
		}
	}
	for _, f := range carried {
		record := m.Existing
		if removed[f.Name] {
			record = m.Delete
		}
		if err := record(f.entry); err != nil {
			return nil, err
		}
	}
	if err := m.Close(); err != nil {
		return nil, err
	}
	name := fileName(w.table, metadataDir, uniqueName()+".avro")
	if err := storage.WriteFile(w.lake.store, name, out.Bytes()); err != nil {
		return nil, err
	}
	return m.ToManifestFile(w.lake.location(name), int64(out.Len()))
}
