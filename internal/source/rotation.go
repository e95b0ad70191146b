package source

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var numbered = regexp.MustCompile(`\.\d{1,3}(\.gz|\.zst)?$`)

// Numbered reports whether the file has a name such as app.log.2.gz, which rotation gives to one log after another.
func (f File) Numbered() bool { return !f.Remote() && numbered.MatchString(f.Path) }

// Rotations are the files that rotation may have moved the file's content to: the newest few in its folder that
// have the start of its name and a number. They have its columns.
func (f File) Rotations() (files []File, err error) {
	const newest = 8
	if f.Remote() {
		return nil, nil
	}
	folder, name := filepath.Split(f.Path)
	stem, _, _ := strings.Cut(name, ".")
	nodes, err := disk{}.list(folder, stem, false)
	for _, n := range nodes {
		if n.Stamp != "" && n.Path != f.Path && strings.ContainsAny(n.Path[len(folder+stem):], "0123456789") && !cannotBeData(n.Path) {
			n.Columns = f.Columns
			files = append(files, n.File)
		}
	}
	slices.SortStableFunc(files, func(a, b File) int { return b.Modified.Compare(a.Modified) })
	return files[:min(len(files), newest)], err
}

// Starts reports whether the local file has bytes, and the other begins with them. One that cannot be read has none.
func (f File) Starts(other File) bool {
	if f.Remote() || f.Size == 0 || f.Size > other.Size {
		return false
	}
	a, err := os.Open(f.Path)
	if err != nil {
		return false
	}
	defer a.Close()
	b, err := os.Open(other.Path)
	if err != nil {
		return false
	}
	defer b.Close()
	ours, theirs := make([]byte, 32<<10), make([]byte, 32<<10)
	for left := f.Size; left > 0; left -= int64(len(ours)) {
		ours = ours[:min(left, int64(len(ours)))]
		if _, err := io.ReadFull(a, ours); err != nil {
			return false
		}
		if _, err := io.ReadFull(b, theirs[:len(ours)]); err != nil || !bytes.Equal(ours, theirs[:len(ours)]) {
			return false
		}
	}
	return true
}
