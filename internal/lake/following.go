package lake

import (
	"cmp"
	"slices"

	"github.com/apache/iceberg-go"
)

func compareFiles(a, b *File) int {
	return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Sequence, b.Sequence), cmp.Compare(a.Name, b.Name))
}

// filesAfter is liveFiles. Given an earlier state with the same deletes, it looks only at the manifests that differ,
// so that a commit to a table of many files does not slow the next query.
func (t *Table) filesAfter(previous *Table) ([]*File, error) {
	grain := t.Def.Partition
	if previous == nil || previous.Def.Partition != grain {
		return liveFiles(t.manifests, grain)
	}
	gone, added := without(previous.manifests, t.manifests), without(t.manifests, previous.manifests)
	if slices.ContainsFunc(gone, holdsDeletes) || slices.ContainsFunc(added, holdsDeletes) {
		return liveFiles(t.manifests, grain)
	}
	for _, m := range t.manifests {
		if holdsDeletes(m) {
			added = append(added, m)
		}
	}
	leaving, err := liveFiles(gone, grain)
	if err != nil {
		return nil, err
	}
	coming, err := liveFiles(added, grain)
	files, rest := make([]*File, 0, len(previous.Files)+len(coming)), previous.Files
	copyUpTo := func(f *File) {
		at, _ := slices.BinarySearchFunc(rest, f, compareFiles)
		files, rest = append(files, rest[:at]...), rest[at:]
	}
	for len(leaving)+len(coming) > 0 {
		if len(coming) == 0 || len(leaving) > 0 && compareFiles(leaving[0], coming[0]) <= 0 {
			copyUpTo(leaving[0])
			rest, leaving = rest[1:], leaving[1:]
		} else {
			copyUpTo(coming[0])
			files, coming = append(files, coming[0]), coming[1:]
		}
	}
	return slices.Clip(append(files, rest...)), err
}

func holdsDeletes(m *manifest) bool { return m.ManifestContent() != iceberg.ManifestContentData }

// without relies on states sharing the manifests that they have in common.
func without(manifests, others []*manifest) []*manifest {
	known := map[*manifest]bool{}
	for _, m := range others {
		known[m] = true
	}
	return slices.DeleteFunc(slices.Clone(manifests), func(m *manifest) bool { return known[m] })
}
