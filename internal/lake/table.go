package lake

import (
	"cmp"
	"fmt"
	"slices"

	iceberg "github.com/apache/iceberg-go/table"

	"tarn/internal/lake/catalog"
	"tarn/internal/schema"
)

// Table is one committed state of a table. It never changes, and callers must not change it.
type Table struct {
	Name string
	// UUID tells this table from an earlier one of the same name.
	UUID string
	Def  *schema.Table
	// Files are the live data files, by partition and then by sequence.
	Files      []*File
	Properties map[string]string
	SnapshotID int64

	lake      *Lake
	pointer   catalog.Pointer
	metadata  iceberg.Metadata
	manifests []*manifest
}

func (l *Lake) readMetadata(pointer catalog.Pointer) (iceberg.Metadata, error) {
	if pointer.Metadata != nil {
		return pointer.Metadata, nil
	}
	content, err := l.readSummed(nameAt(pointer.Location))
	if err != nil {
		return nil, err
	}
	metadata, err := iceberg.ParseMetadataBytes(content)
	return metadata, Damaged(nameAt(pointer.Location), err)
}

// readHead gives a table without its files.
func (l *Lake) readHead(name string, pointer catalog.Pointer) (*Table, error) {
	metadata, err := l.readMetadata(pointer)
	if err != nil {
		return nil, err
	}
	t := &Table{Name: name, Properties: metadata.Properties(), lake: l, pointer: pointer, metadata: metadata}
	t.UUID = cmp.Or(t.Properties[uuidProperty], metadata.TableUUID().String())
	if snapshot := metadata.CurrentSnapshot(); snapshot != nil {
		t.SnapshotID = snapshot.SnapshotID
	}
	t.Def, err = decodeDefinition(metadata.CurrentSchema(), t.Properties[definitionProperty])
	return t, err
}

func (l *Lake) readTable(name string, pointer catalog.Pointer, previous *Table) (*Table, error) {
	t, err := l.readHead(name, pointer)
	if err != nil {
		return nil, err
	}
	if snapshot := t.metadata.CurrentSnapshot(); snapshot != nil {
		if t.manifests, err = t.readManifests(snapshot.ManifestList, previous); err != nil {
			return nil, err
		}
	}
	t.settleGrain()
	t.Files, err = t.filesAfter(previous)
	return t, err
}

// liveFiles lists the data files of a snapshot, each with its deletes, and in its partition of this grain.
func liveFiles(manifests []*manifest, grain schema.Grain) ([]*File, error) {
	var files []*File
	deletes := map[string][]*File{}
	for _, m := range manifests {
		for _, f := range m.files {
			switch {
			case !f.isDelete():
				files = append(files, f)
			case f.target == "":
				return nil, fmt.Errorf("the delete file %s names no single data file: another engine wrote it, and must compact the table", f.Name)
			default:
				deletes[f.target] = append(deletes[f.target], f)
			}
		}
	}
	for i, f := range files {
		if own := deletes[f.Name]; own != nil || grain == schema.Monthly && f.tuple.grain() != grain {
			live := *f // snapshots share the manifest's own
			live.Deletes, live.Partition = own, f.tuple.partition(grain)
			files[i] = &live
		}
	}
	slices.SortFunc(files, compareFiles)
	return files, nil
}

// Partitions are the files of the partitions from first to last, both included.
func (t *Table) Partitions(first, last int32) []*File {
	start, _ := slices.BinarySearchFunc(t.Files, first, func(f *File, p int32) int { return cmp.Compare(f.Partition, p) })
	end := start
	for end < len(t.Files) && t.Files[end].Partition <= last {
		end++
	}
	return t.Files[start:end:end]
}

// Rows counts the table's rows.
func (t *Table) Rows() (rows int64) {
	for _, f := range t.Files {
		rows += f.LiveRows()
	}
	return rows
}

// Bytes is the size of the table's data and delete files.
func (t *Table) Bytes() (size int64) {
	for _, f := range t.Files {
		size += f.Bytes
		for _, d := range f.Deletes {
			size += d.Bytes
		}
	}
	return size
}

// MetadataLocation is the file that another engine opens to read this state.
func (t *Table) MetadataLocation() string {
	if t.lake.catalog.WritesMetadata() {
		return t.pointer.Location
	}
	return t.lake.location(nameAt(t.pointer.Location))
}

// MetadataFiles names the files that a reader of this state opens before its data. A REST server's own is not among them.
func (t *Table) MetadataFiles() []string {
	if t.lake.catalog.WritesMetadata() {
		return t.manifestFiles()
	}
	return append([]string{nameAt(t.pointer.Location)}, t.manifestFiles()...)
}

func (t *Table) manifestFiles() (names []string) {
	if snapshot := t.metadata.CurrentSnapshot(); snapshot != nil {
		names = append(names, nameAt(snapshot.ManifestList))
	}
	for _, m := range t.manifests {
		names = append(names, nameAt(m.FilePath()))
	}
	return names
}

// LastColumnID is the highest field id that the table has ever used. It is 0 for a nil table.
func (t *Table) LastColumnID() int {
	if t == nil {
		return 0
	}
	if t.metadata != nil {
		return t.metadata.LastColumnID()
	}
	last := 0
	for _, c := range t.Def.Columns { // of a draft
		last = max(last, c.ID)
	}
	return last
}
