package derive

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/zeebo/xxh3"

	"tarn/internal/columnar"
	"tarn/internal/schema"
	"tarn/internal/source"
)

// maxFolderValue keeps a folder's name within what file systems allow.
const maxFolderValue = 200

// Export writes the daily sketches of some days, kept and derived together, as dir/date=DAY/app_id=APP/part-TABLE.parquet.
// It replaces only files of that name that Tarn wrote, and moves nothing into place until all is written and checked.
// Refresh the sketches first, and hold a lease.
func (s *Sketches) Export(ctx context.Context, days Days, dir string) (Transfer, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return Transfer{}, err
	}
	// Nothing leaves a root, not even by a link.
	root, err := os.OpenRoot(dir)
	if err != nil {
		return Transfer{}, err
	}
	defer root.Close()
	e := exporter{root: root, drafts: ".tarn-" + rand.Text(), open: map[int32]*exportFile{}, result: Transfer{Table: s.Source.Name}}
	if err := root.Mkdir(e.drafts, 0o755); err != nil {
		return Transfer{}, err
	}
	defer func() { _ = root.RemoveAll(e.drafts) }() // readers of Hive folders pass over hidden ones
	span := s.span(days)
	for _, m := range s.overlapping(span) {
		complete, err := m.completeDays(span)
		if err == nil {
			keptDays, _ := m.kept.during(span)
			err = eachSketch(ctx, s.reader.lake, slices.Concat(m.files[daily], m.kept.files), onDays(m.first, complete|keptDays, e.add))
		}
		if err = cmp.Or(err, e.closeFiles()); err != nil {
			return Transfer{}, err
		}
	}
	for i, name := range e.names {
		if err := cmp.Or(root.MkdirAll(filepath.Dir(name), 0o755), root.Rename(e.draft(i), name)); err != nil {
			return Transfer{}, err
		}
	}
	e.result.Files = len(e.names)
	return e.result, nil
}

// exporter takes the rows of one month after another. They come by app, so at most 31 files are open.
type exporter struct {
	root   *os.Root
	drafts string
	names  []string // where each draft belongs
	app    label
	open   map[int32]*exportFile // by day
	result Transfer
}

type exportFile struct {
	out    *os.File
	writer *columnar.Writer
	batch  *columnar.Batch
	labels int // how many of a key's last labels it has as columns
}

func (e *exporter) draft(i int) string { return filepath.Join(e.drafts, strconv.Itoa(i)) }

func (e *exporter) add(k key, encoded []byte) (err error) {
	if k.app != e.app {
		if e.app, err = k.app, e.closeFiles(); err != nil {
			return err
		}
	}
	f := e.open[k.day]
	if f == nil {
		if f, err = e.create(k); err != nil {
			return err
		}
		e.open[k.day] = f
	}
	e.result.count(k.day)
	row, labels := f.batch.Grow(1), []label{k.app, k.event, k.attr, k.value}
	for i, l := range labels[len(labels)-f.labels:] {
		if l != null {
			f.batch.Vectors[i].SetText(row, []byte(l.text()))
		}
	}
	sketches := &f.batch.Vectors[f.labels]
	if sketches.SetText(row, encoded); sketches.Texts.Bytes() >= groupBytes {
		defer f.batch.Reset()
		return f.writer.Write(f.batch)
	}
	return nil
}

func (e *exporter) create(k key) (*exportFile, error) {
	folder, columns := hiveValue(k.app), sketchesDef.Columns[eventColumn:]
	if folder == "" || len(folder) > maxFolderValue { // no folder can name this app, so the file does
		folder, columns = fmt.Sprintf("__APP_%x", xxh3.HashString128(folder).Bytes()), sketchesDef.Columns[appColumn:]
	}
	name := filepath.Join("date="+schema.Daily.Label(k.day), "app_id="+folder, "part-"+e.result.Table+".parquet")
	if err := e.checkFree(name); err != nil {
		return nil, err
	}
	out, err := e.root.Create(e.draft(len(e.names)))
	if err != nil {
		return nil, err
	}
	e.names = append(e.names, name)
	return &exportFile{out: out, writer: columnar.NewWriter(out, &schema.Table{Columns: columns}), batch: columnar.NewBatch(columns), labels: len(columns) - 1}, nil
}

// checkFree fails unless there is nothing of this name, or an earlier export.
func (e *exporter) checkFree(name string) error {
	old, err := e.root.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer old.Close()
	if r, err := file.NewParquetReader(old); err != nil || !strings.HasPrefix(r.MetaData().GetCreatedBy(), "tarn ") {
		return fmt.Errorf("%s is in the way, and Tarn did not write it: move it, or export to another folder", filepath.Join(e.root.Name(), name))
	}
	return nil
}

func (e *exporter) closeFiles() (err error) {
	for _, f := range e.open {
		err = cmp.Or(err, f.writer.Write(f.batch))
		_, closeErr := f.writer.Close()
		err = cmp.Or(err, closeErr, f.out.Sync(), f.out.Close())
	}
	clear(e.open)
	return err
}

// hiveValue escapes all but a few plain characters of ASCII, and a leading underscore, so that no name reads as null.
// Hive and Spark take an escape for a character, not a byte, so other characters stay as they are.
func hiveValue(l label) string {
	if l == null {
		return source.HiveNull
	}
	var escaped strings.Builder
	for i, c := range []byte(l.text()) {
		if c >= 0x80 || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '.' || c == '-' || c == '_' && i > 0 {
			escaped.WriteByte(c)
		} else {
			fmt.Fprintf(&escaped, "%%%02X", c)
		}
	}
	return escaped.String()
}
