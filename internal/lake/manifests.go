package lake

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"golang.org/x/sync/errgroup"
)

const (
	formatVersion = 2
	// A commit merges the manifests of fewer than fullManifest files once there are maxSmallManifests of them.
	fullManifest      = 1000
	maxSmallManifests = 8
	longestManifest   = 2 * fullManifest
	// manyFiles is from where statistics are packed as they are read, and not at their first use, to bound the memory.
	manyFiles = 4_000
)

// manifest is a manifest file and its live entries. Snapshots share it.
type manifest struct {
	iceberg.ManifestFile
	fields []specField
	files  []*File
}

func (l *Lake) readManifestList(location string) ([]iceberg.ManifestFile, error) {
	content, err := l.readSummed(nameAt(location))
	if err != nil {
		return nil, err
	}
	list, err := iceberg.ReadManifestList(bytes.NewReader(content))
	if err != nil {
		return nil, Damaged(nameAt(location), err)
	}
	return list, nil
}

// readManifests reads a snapshot's manifests, except those that another state of the table has read already.
func (t *Table) readManifests(listLocation string, other *Table) ([]*manifest, error) {
	list, err := t.lake.readManifestList(listLocation)
	if err != nil {
		return nil, err
	}
	known := map[string]*manifest{}
	if other != nil {
		for _, m := range other.manifests {
			known[m.FilePath()] = m
		}
	}
	var files int
	for _, file := range list {
		files += int(file.AddedDataFiles() + file.ExistingDataFiles())
	}
	manifests := make([]*manifest, len(list))
	var readers errgroup.Group
	readers.SetLimit(runtime.GOMAXPROCS(0))
	for i, file := range list {
		if manifests[i] = known[file.FilePath()]; manifests[i] == nil {
			readers.Go(func() (err error) {
				manifests[i], err = t.readManifest(file, files > manyFiles)
				return err
			})
		}
	}
	return manifests, readers.Wait()
}

func (t *Table) readManifest(file iceberg.ManifestFile, pack bool) (*manifest, error) {
	spec := t.metadata.PartitionSpecByID(int(file.PartitionSpecID()))
	if spec == nil {
		return nil, Damaged(nameAt(file.FilePath()), fmt.Errorf("the table has no partition spec %d", file.PartitionSpecID()))
	}
	m := &manifest{ManifestFile: file, fields: fieldsOfSpec(spec)}
	return m, t.lake.readEntries(file, iceberg.NewManifestReader, func(entry iceberg.ManifestEntry) {
		f := committedFile(entry, spec, m.fields)
		if m.files = append(m.files, f); pack {
			f.stats()
		}
	})
}

type manifestOpener func(iceberg.ManifestFile, io.Reader) (*iceberg.ManifestReader, error)

// withoutStats is for readers that need only the files' names.
func withoutStats(file iceberg.ManifestFile, in io.Reader) (*iceberg.ManifestReader, error) {
	return iceberg.NewManifestReaderWithProjection(file, in, iceberg.ManifestEntryProjection{})
}

// readEntries visits the live entries of a manifest, and holds one at a time.
func (l *Lake) readEntries(file iceberg.ManifestFile, open manifestOpener, visit func(iceberg.ManifestEntry)) error {
	name := nameAt(file.FilePath())
	content, err := l.readSummed(name)
	if err != nil {
		return err
	}
	reader, err := open(file, bytes.NewReader(content))
	if err != nil {
		return Damaged(name, err)
	}
	defer reader.Close()
	for live, listed := int32(0), file.AddedDataFiles()+file.ExistingDataFiles(); ; {
		switch entry, err := reader.ReadEntry(); {
		case errors.Is(err, io.EOF) && live == listed:
			return nil
		case errors.Is(err, io.EOF):
			return Damaged(name, fmt.Errorf("it holds %d of %d files", live, listed))
		case err != nil:
			return Damaged(name, err)
		case entry.Status() != iceberg.EntryStatusDELETED:
			live++
			visit(entry)
		}
	}
}

// snapshotWriter writes the manifests of one new snapshot.
type snapshotWriter struct {
	lake     *Lake
	table    string
	id       int64
	sequence int64
	parent   *int64
	metadata table.Metadata // with the commit's definition
	mergeAll bool           // the small manifests, however few
	purge    bool           // the entries of removed files, which have their bounds
}

// write returns the location of a manifest list that has the old manifests' files, less removed and plus added.
func (w *snapshotWriter) write(old []*manifest, added []*File, removed map[string]bool) (string, error) {
	var list []iceberg.ManifestFile
	for _, content := range []iceberg.ManifestContent{iceberg.ManifestContentData, iceberg.ManifestContentDeletes} {
		for _, spec := range w.metadata.PartitionSpecs() {
			fields := fieldsOfSpec(&spec)
			own := slices.DeleteFunc(slices.Clone(old), func(m *manifest) bool {
				return m.ManifestContent() != content || int(m.PartitionSpecID()) != spec.ID() || len(m.files) == 0
			})
			fresh := slices.DeleteFunc(slices.Clone(added), func(f *File) bool {
				return f.isDelete() != (content == iceberg.ManifestContentDeletes) || !slices.Equal(f.tuple.fields, fields)
			})
			kept, carried := w.sortOut(own, removed)
			list = append(list, kept...)
			if spec.ID() != w.metadata.DefaultPartitionSpec() { // its columns may be gone, and readers would look for them
				carried = slices.DeleteFunc(carried, func(f *File) bool { return removed[f.Name] })
			}
			// A commit that removes a file writes its manifest anew, so manifests stay short.
			for len(fresh)+len(carried) > 0 {
				c := min(len(carried), longestManifest)
				f := min(len(fresh), longestManifest-c)
				m, err := w.writeManifest(content, spec, fresh[:f], carried[:c], removed)
				if err != nil {
					return "", err
				}
				list, fresh, carried = append(list, m), fresh[f:], carried[c:]
			}
		}
	}
	return w.writeList(list)
}

func (w *snapshotWriter) writeList(list []iceberg.ManifestFile) (string, error) {
	for i, m := range list {
		list[i] = keepEmptyBounds(m)
	}
	var out bytes.Buffer
	if err := iceberg.WriteManifestList(formatVersion, &out, w.id, w.parent, &w.sequence, 0, list); err != nil {
		return "", err
	}
	name, err := w.lake.writeSummed(w.table, "snap-", ".avro", out.Bytes())
	return w.lake.location(name), err
}

// sortOut gives the manifests that stay as they are, and the files of the others.
func (w *snapshotWriter) sortOut(manifests []*manifest, removed map[string]bool) (kept []iceberg.ManifestFile, carried []*File) {
	small := 0
	for _, m := range manifests {
		if len(m.files) < fullManifest {
			small++
		}
	}
	for _, m := range manifests {
		merge := (w.mergeAll || small >= maxSmallManifests) && len(m.files) < fullManifest || w.purge && m.DeletedDataFiles() != 0
		if merge || slices.ContainsFunc(m.files, func(f *File) bool { return removed[f.Name] }) {
			carried = append(carried, m.files...)
		} else {
			kept = append(kept, m.ManifestFile)
		}
	}
	return kept, carried
}

func (w *snapshotWriter) writeManifest(content iceberg.ManifestContent, spec iceberg.PartitionSpec, added, carried []*File, removed map[string]bool) (iceberg.ManifestFile, error) {
	var out bytes.Buffer
	m, err := iceberg.NewManifestWriter(formatVersion, &out, spec, schemaOf(w.metadata, &spec), w.id, iceberg.WithManifestWriterContent(content))
	if err != nil {
		return nil, err
	}
	for _, f := range added {
		data, err := w.lake.dataFile(f, spec, w.metadata)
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
			record, f = m.Delete, f.bare()
		}
		data, err := w.lake.dataFile(f, spec, w.metadata)
		if err != nil {
			return nil, err
		}
		if err := record(iceberg.NewManifestEntry(iceberg.EntryStatusEXISTING, &f.entry.snapshot, &f.Sequence, f.entry.fileSequence, data)); err != nil {
			return nil, err
		}
	}
	return w.finishManifest(m, &out)
}

func (w *snapshotWriter) finishManifest(m *iceberg.ManifestWriter, out *bytes.Buffer) (iceberg.ManifestFile, error) {
	if err := m.Close(); err != nil {
		return nil, err
	}
	name, err := w.lake.writeSummed(w.table, "", ".avro", out.Bytes())
	if err != nil {
		return nil, err
	}
	return m.ToManifestFile(w.lake.location(name), int64(out.Len()))
}
