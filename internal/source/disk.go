package source

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// lakeMarks show that a folder is a lake, which `tarn load TABLE .` must not read.
var lakeMarks = []string{"tarn.db", "database-in-postgresql"}

// disk is the tree of local files.
type disk struct{}

func (disk) stat(name string) (node, error) {
	absolute, err := filepath.Abs(name)
	if err != nil {
		return node{}, err
	}
	return describe(name, absolute)
}

func describe(name, absolute string) (node, error) {
	var stat unix.Stat_t
	if err := unix.Stat(name, &stat); err != nil {
		return node{}, &fs.PathError{Op: "stat", Path: name, Err: err}
	}
	n := node{name: name, folder: stat.Mode&unix.S_IFMT == unix.S_IFDIR}
	n.File = File{Path: absolute, Size: stat.Size, Modified: time.Unix(stat.Mtim.Unix())}
	if stat.Mode&unix.S_IFMT == unix.S_IFREG {
		// Unlike the modification time, no program can set the time of the last change back.
		n.Stamp = fmt.Sprintf("%d-%d-%d", stat.Ino, stat.Size, stat.Ctim.Nano())
	}
	return n, nil
}

func (disk) levels(segments []string) int { return len(segments) }

func (d disk) list(folder, prefix string, deep bool) ([]node, error) {
	if deep {
		return d.descend(folder, prefix, map[string]bool{})
	}
	entries, err := os.ReadDir(cmp.Or(folder, "."))
	if err != nil {
		return nil, unlessGone(err)
	}
	absolute, err := filepath.Abs(folder)
	if err != nil {
		return nil, err
	}
	absolute = strings.TrimSuffix(absolute, "/") + "/"
	var nodes []node
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		n, err := describe(folder+entry.Name(), absolute+entry.Name())
		if unlessGone(err) != nil {
			return nil, err
		}
		if err == nil && (!n.folder || !isLake(n.name)) {
			nodes = append(nodes, n)
		}
	}
	return nodes, nil
}

func (d disk) descend(folder, prefix string, entered map[string]bool) (files []node, err error) {
	// Links are followed, and this ends a circle of them.
	target, err := filepath.EvalSymlinks(cmp.Or(folder, "."))
	if err != nil || entered[target] {
		return nil, unlessGone(err)
	}
	entered[target] = true
	nodes, err := d.list(folder, prefix, false)
	for _, n := range nodes {
		if !n.folder {
			files = append(files, n)
		} else if !hidden(filepath.Base(n.name)) {
			below, err := d.descend(n.name+"/", "", entered)
			if err != nil {
				return nil, err
			}
			files = append(files, below...)
		}
	}
	return files, err
}

// unlessGone lets files be moved while their folder is listed.
func unlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func isLake(folder string) bool {
	return slices.ContainsFunc(lakeMarks, func(mark string) bool {
		_, err := os.Stat(filepath.Join(folder, mark))
		return err == nil
	})
}
