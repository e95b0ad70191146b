// Package source finds the files that a load names, and opens them.
package source

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/sys/unix"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// File is one input.
type File struct {
	// Path is absolute, or "stdin".
	Path string
	Size int64
	// Stamp changes whenever the file's content may have. It is empty for a pipe, which can be read only once.
	Stamp string
	// Columns are the values that the path gives to each of the file's rows.
	Columns []Column
}

// Listing is what some paths stand for.
type Listing struct {
	Files []File
	// Ignored are the files in folders that cannot be data, by their extension.
	Ignored []string

	listed map[string]bool
}

// Find expands files, folders, globs, templates and Stdin. Each file is listed once, in order.
// A path that matches nothing is an error that wraps fs.ErrNotExist.
func Find(paths []string) (*Listing, error) {
	l := &Listing{listed: map[string]bool{}}
	for _, path := range paths {
		if err := l.expand(path); err != nil {
			return nil, err
		}
	}
	return l, nil
}

func (l *Listing) expand(path string) error {
	if path == Stdin {
		l.add(File{Path: stdinName})
		return nil
	}
	if strings.Contains(path, "://") {
		return fmt.Errorf("%s: only local files can be loaded; pipe a download into `tarn load TABLE -`", path)
	}
	info, err := os.Stat(path)
	if err == nil {
		return l.walk(path, info, template{})
	}
	if !errors.Is(err, fs.ErrNotExist) || !strings.ContainsAny(path, "*?[{") {
		return err
	}
	t := parseTemplate(filepath.Clean(path))
	matches, err := doublestar.FilepathGlob(t.glob, doublestar.WithFailOnIOErrors(), doublestar.WithNoHidden())
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if len(matches) == 0 {
		return fmt.Errorf("%s matches nothing: %w", path, fs.ErrNotExist)
	}
	slices.Sort(matches)
	for _, match := range matches {
		if err := l.visit(match, t); err != nil {
			return err
		}
	}
	return nil
}

// visit takes a file or folder that the user did not name, unless it is a marker or cannot be data.
func (l *Listing) visit(path string, t template) error {
	name := filepath.Base(path)
	if strings.HasPrefix(name, ".") || isMarker(name) {
		return nil
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if info.IsDir() {
		if _, err := os.Stat(filepath.Join(path, lakeDatabase)); err == nil {
			return nil
		}
	} else if !info.Mode().IsRegular() || notData[strings.ToLower(filepath.Ext(name))] || notData[strings.ToLower(name)] {
		l.Ignored = append(l.Ignored, path)
		return nil
	}
	return l.walk(path, info, t)
}

func (l *Listing) walk(path string, info fs.FileInfo, t template) error {
	if !info.IsDir() {
		return l.addFile(path, info, t)
	}
	// Links are followed, and this ends a circle of them.
	target, err := filepath.EvalSymlinks(path)
	if err != nil || l.listed[target] {
		return err
	}
	l.listed[target] = true
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if err == nil {
			err = l.visit(filepath.Join(path, entry.Name()), t)
		}
	}
	return err
}

func (l *Listing) addFile(path string, info fs.FileInfo, t template) error {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	f := File{Path: absolute, Size: info.Size(), Columns: t.columns(path, absolute)}
	if info.Mode().IsRegular() {
		// Unlike the modification time, no program can set the time of the last change back.
		var stat unix.Stat_t
		if err := unix.Stat(path, &stat); err != nil {
			return &fs.PathError{Op: "stat", Path: path, Err: err}
		}
		f.Stamp = fmt.Sprintf("%d-%d-%d", stat.Ino, stat.Size, stat.Ctim.Nano())
	}
	l.add(f)
	return nil
}

func (l *Listing) add(f File) {
	if !l.listed[f.Path] {
		l.listed[f.Path] = true
		l.Files = append(l.Files, f)
	}
}

// lakeDatabase marks a folder as a lake, which `tarn load TABLE .` must not read.
const lakeDatabase = "tarn.db"

// isMarker knows what Hadoop, Spark and their kin leave beside their output.
func isMarker(name string) bool {
	return slices.ContainsFunc([]string{"_SUCCESS", "_metadata", "_common_metadata", "_temporary", "_started_", "_committed_", "_spark_metadata", "__MACOSX"},
		func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

var notData = func() map[string]bool {
	set := map[string]bool{}
	for name := range strings.FieldsSeq(`.md .html .pdf .png .jpg .yaml .yml .toml .ini .py .sh .sql .ipynb .crc .md5 .sha256
		.tmp .part .crdownload .bak .swp .db .xlsx .xls .zip readme readme.txt license license.txt`) {
		set[name] = true
	}
	return set
}()
