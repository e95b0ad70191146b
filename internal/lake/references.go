package lake

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
)

// references adds the name of every file that the table needs for any of its snapshots.
func (t *Table) references(ctx context.Context, names map[string]bool) error {
	names[nameAt(t.pointer.Location)] = true
	for previous := range t.metadata.PreviousFiles() {
		names[nameAt(previous.MetadataFile)] = true
	}
	for _, s := range t.metadata.Snapshots() {
		names[nameAt(s.ManifestList)] = true
	}
	if err := t.attached(names); err != nil {
		return err
	}
	return t.eachListed(ctx, func(name string, _ bool) { names[name] = true })
}

// PortableFiles names the files that hold no location, and so are the same under any root: the data files of all
// snapshots, and the attachments.
func (t *Table) PortableFiles(ctx context.Context) ([]string, error) {
	names := map[string]bool{}
	err := t.attached(names)
	if err == nil {
		err = t.eachListed(ctx, func(name string, isData bool) {
			if isData {
				names[name] = true
			}
		})
	}
	return slices.Sorted(maps.Keys(names)), err
}

// eachListed visits the manifests of all snapshots, and their data and delete files. It may repeat a file.
func (t *Table) eachListed(ctx context.Context, visit func(name string, isData bool)) error {
	read := map[string]bool{}
	for _, m := range t.manifests {
		read[m.FilePath()] = true
		visit(nameAt(m.FilePath()), false)
		for _, f := range m.files {
			visit(f.Name, !f.isDelete())
		}
	}
	var lists, names []string
	var earlier []iceberg.ManifestFile
	for _, s := range t.metadata.Snapshots() {
		lists = append(lists, nameAt(s.ManifestList))
	}
	t.lake.prefetch(ctx, lists)
	for _, name := range lists {
		list, err := t.lake.readManifestList(name)
		if err != nil {
			return err
		}
		for _, m := range list {
			if !read[m.FilePath()] {
				read[m.FilePath()], earlier, names = true, append(earlier, m), append(names, nameAt(m.FilePath()))
			}
		}
	}
	t.lake.prefetch(ctx, names)
	for i, m := range earlier {
		visit(names[i], false)
		err := t.lake.readEntries(m, withoutStats, func(entry iceberg.ManifestEntry) {
			visit(nameAt(entry.DataFile().FilePath()), m.ManifestContent() == iceberg.ManifestContentData)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// attached adds the attachments that the table has, or that an undo would bring back.
func (t *Table) attached(names map[string]bool) error {
	all := []map[string]string{t.Properties}
	for _, s := range t.metadata.Snapshots() {
		if s.Summary != nil && s.Summary.Properties[restoreKey] != "" {
			var restore map[string]string
			if err := json.Unmarshal([]byte(s.Summary.Properties[restoreKey]), &restore); err != nil {
				return err
			}
			all = append(all, restore)
		}
	}
	for _, properties := range all {
		for key, value := range properties {
			if strings.HasPrefix(key, attachmentPrefix) {
				for _, base := range splitAttachments(value) {
					names[fileName(t.Name, metadataDir, base)] = true
				}
			}
		}
	}
	return nil
}
