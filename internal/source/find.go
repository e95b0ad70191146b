// Package source finds the files that a load names, on disk or in S3, and opens them.
package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/sync/errgroup"

	"tarn/internal/storage"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// File is one input.
type File struct {
	// Path is absolute, an s3:// URL, or "stdin".
	Path string
	Size int64
	// Stamp changes whenever the file's content may have. It is empty for a pipe, which can be read only once.
	Stamp string
	// Modified is set for a local file. An object in S3 is whole once it is there.
	Modified time.Time
	// Columns are the values that the path gives to each of the file's rows.
	Columns []Column
	// Expected, if set, is the content to read. What follows it is left, and anything else is ErrChanged.
	Expected *Identity

	object *object
}

// Remote reports whether the file is an object in S3.
func (f File) Remote() bool { return f.object != nil }

// node is a file or a folder of a tree.
type node struct {
	File
	name   string // its path as the pattern spells it
	folder bool
}

// tree is where files are. The name of a folder is empty or ends with a slash.
type tree interface {
	// stat fails with fs.ErrNotExist if the name is to be read as a pattern.
	stat(name string) (node, error)
	// list gives the folder's files and folders whose names start with prefix, or with deep all files in and below those.
	list(folder, prefix string, deep bool) ([]node, error)
	// levels says how many of a pattern's first segments are better matched folder by folder than in one deep list.
	levels(segments []string) int
}

// Listing is what some paths stand for.
type Listing struct {
	Files []File
	// Ignored are the files in folders that cannot be data, by their extension.
	Ignored []string

	listed map[string]bool
}

// Find expands files, folders, globs, templates and Stdin. Each file is listed once, in order, and can be read
// until ctx ends. A path that matches nothing is an error that wraps fs.ErrNotExist.
func Find(ctx context.Context, paths []string) (*Listing, error) {
	l := &Listing{listed: map[string]bool{}}
	buckets := map[string]*bucket{}
	for _, name := range paths {
		err := CheckPath(name)
		switch bucketName, _, remote := splitURL(name); {
		case err != nil:
		case name == Stdin:
			l.add(File{Path: stdinName})
		case !remote:
			err = l.expand(disk{}, filepath.Clean(name))
		default:
			if buckets[bucketName] == nil {
				if buckets[bucketName], err = connect(ctx, bucketName); err != nil {
					return nil, err
				}
			}
			err = l.expand(buckets[bucketName], name)
		}
		if err != nil {
			return nil, err
		}
	}
	return l, nil
}

// CheckPath reports what is wrong with a path, whatever files there are. It quotes no URL, which may hold a secret.
func CheckPath(name string) error {
	scheme, _, isURL := strings.Cut(name, "://")
	if storage.IsS3(name) {
		_, _, err := storage.SplitURL(name)
		return err
	} else if isURL {
		return fmt.Errorf("%s:// is neither a local path nor s3://: pipe a download into `tarn load TABLE -`", scheme)
	}
	return nil
}

// Absolute makes a path mean the same in every working folder.
func Absolute(name string) (string, error) {
	if _, _, remote := splitURL(name); remote {
		return name, nil
	}
	return filepath.Abs(name)
}

func (l *Listing) expand(in tree, pattern string) error {
	named, missing := in.stat(pattern)
	switch {
	case missing == nil && !named.folder:
		named.Columns = template{}.columns("", named.Path)
		l.add(named.File)
		return nil
	case missing == nil:
		pattern = strings.TrimSuffix(pattern, "/") + "/"
	case !errors.Is(missing, fs.ErrNotExist):
		return missing
	}
	base, rest := splitPattern(in, pattern)
	t := parseTemplate(strings.TrimSuffix(rest, "/"))
	if !doublestar.ValidatePattern(t.glob) {
		return fmt.Errorf("%s: %w", pattern, doublestar.ErrBadPattern)
	}
	files, err := match(in, base, t.glob)
	if err != nil {
		return err
	}
	if len(files) == 0 && missing != nil && !strings.ContainsAny(pattern, wildcards) && !strings.Contains(pattern, "://") {
		return missing
	} else if len(files) == 0 && missing != nil {
		return fmt.Errorf("%s matches nothing: %w", pattern, fs.ErrNotExist)
	}
	slices.SortFunc(files, func(a, b node) int { return cmp.Compare(a.name, b.name) })
	for _, f := range files {
		if f.Stamp == "" || cannotBeData(f.name) {
			l.Ignored = append(l.Ignored, f.name)
			continue
		}
		f.Columns = t.columns(f.name[len(base):], f.Path)
		l.add(f.File)
	}
	return nil
}

const wildcards = `*?[{\`

// splitPattern takes the folders off a pattern's start that mean only themselves.
func splitPattern(in tree, pattern string) (base, rest string) {
	for rest = pattern; ; {
		segment, after, more := strings.Cut(rest, "/")
		if !more {
			return base, rest
		}
		if strings.ContainsAny(segment, wildcards) {
			if _, err := in.stat(base + segment + "/"); err != nil {
				return base, rest
			}
		}
		base, rest = base+segment+"/", after
	}
}

// match gives the files below base that the glob matches, and those in the folders that it matches.
func match(in tree, base, glob string) (files []node, err error) {
	var segments []string
	if glob != "" {
		segments = strings.Split(glob, "/")
	}
	folders := []string{base}
	for range in.levels(segments) {
		segment := segments[0]
		if strings.Contains(segment, "**") || !doublestar.ValidatePattern(segment) { // it spans folders
			break
		}
		segments = segments[1:]
		folders, err = listAll(in, folders, segment, false, func(n node, name string) bool {
			matches := name == segment || !hidden(name) && doublestar.MatchUnvalidated(segment, name)
			if matches && !n.folder && len(segments) == 0 {
				files = append(files, n)
			}
			return matches && n.folder
		})
		if err != nil {
			return nil, err
		}
	}
	glob = cmp.Or(strings.Join(segments, "/"), "**")
	_, err = listAll(in, folders, glob, true, func(n node, name string) bool {
		if !slices.ContainsFunc(strings.Split(name, "/"), hidden) && matchesAtOrAbove(glob, name) {
			files = append(files, n)
		}
		return false
	})
	return files, err
}

func matchesAtOrAbove(glob, name string) bool {
	for ; name != "." && name != "/"; name = path.Dir(name) {
		if doublestar.MatchUnvalidated(glob, name) {
			return true
		}
	}
	return false
}

// listAll lists folders side by side, as far as the glob's start allows. It shows visit each node with its name in
// its folder, and returns the folders that visit wants.
func listAll(in tree, folders []string, glob string, deep bool, visit func(n node, name string) bool) (wanted []string, err error) {
	lists := make([][]node, len(folders))
	var group errgroup.Group
	group.SetLimit(Requests)
	for i, folder := range folders {
		group.Go(func() (err error) {
			lists[i], err = in.list(folder, literalStart(glob), deep)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for i, list := range lists {
		for _, n := range list {
			if visit(n, n.name[len(folders[i]):]) {
				wanted = append(wanted, n.name+"/")
			}
		}
	}
	return wanted, nil
}

// literalStart is what every name starts with that the glob's first segment matches.
func literalStart(glob string) string { return glob[:strings.IndexAny(glob+"/", wildcards+"/")] }

func (l *Listing) add(f File) {
	if !l.listed[f.Path] {
		l.listed[f.Path] = true
		l.Files = append(l.Files, f)
	}
}

// Hidden reports whether readers of a folder pass over a file in it, by its path below that folder.
func Hidden(path string) bool {
	return slices.ContainsFunc(strings.Split(path, "/"), hidden) || cannotBeData(path)
}

// hidden names are taken only when they are spelled out.
func hidden(name string) bool { return strings.HasPrefix(name, ".") || isMarker(name) }

// ExportFolder holds what an export keeps beside its rows.
const ExportFolder = "_tarn"

// isMarker knows what Hadoop, Spark and their kin leave beside their output.
func isMarker(name string) bool {
	return slices.ContainsFunc([]string{"_SUCCESS", "_metadata", "_common_metadata", "_temporary", "_started_", "_committed_", "_spark_metadata", "__MACOSX", ExportFolder},
		func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

func cannotBeData(name string) bool {
	name = strings.ToLower(path.Base(name))
	return notData[path.Ext(name)] || notData[name]
}

var notData = func() map[string]bool {
	set := map[string]bool{}
	for name := range strings.FieldsSeq(`.md .html .pdf .png .jpg .yaml .yml .toml .ini .py .sh .sql .ipynb .crc .md5 .sha256
		.tmp .part .crdownload .bak .swp .db .xlsx .xls .zip readme readme.txt license license.txt`) {
		set[name] = true
	}
	return set
}()
