package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"tarn/internal/columnar"
	"tarn/internal/derive"
	"tarn/internal/parallel"
	"tarn/internal/schema"
	"tarn/internal/source"
)

const (
	// fileBytes is where a file ends. Athena reads best from 128 MB up.
	fileBytes = 256_000_000
	// A folder's rows wait until they make a row group, or until those of all folders take waitingBytes.
	groupRows, waitingBytes = 122880, 96 << 20
)

// stagedFile is a file on this machine, and the name that it is to have in the destination.
type stagedFile struct {
	path, name  string
	rows, bytes int64
}

// Write keeps no file open, since a day may have thousands of folders. It is called once for each row group.
func (f *stagedFile) Write(p []byte) (int, error) {
	file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return 0, err
	}
	n, err := file.Write(p)
	return n, errors.Join(err, file.Close())
}

// folder is the rows of a day that have the same values in Shape.By.
type folder struct {
	name string
	// stem starts the paths of its staged files, which no value has a part in.
	stem    string
	picked  []int32
	waiting *columnar.Batch
	size    int // of waiting
	writer  *columnar.Writer
	files   []*stagedFile
}

// splitter deals a day's rows out to its folders.
type splitter struct {
	*run
	day *day
	// def has the files' columns, under their exported names. A batch that is read has those of Shape.By after them.
	def      schema.Table
	folders  map[string]*folder
	gatherer columnar.Gatherer
	waiting  int
}

// stage writes a day's files aside.
func (r *run) stage(ctx context.Context, d *day) (files []*stagedFile, err error) {
	def := r.table.Def
	s, columns := &splitter{run: r, day: d, folders: map[string]*folder{}}, r.shape.columns(def)
	for _, c := range columns {
		c.Name = r.shape.exported(def, c.Name)
		s.def.Columns = append(s.def.Columns, c)
	}
	timeAt := slices.IndexFunc(columns, func(c schema.Column) bool { return c.Name == r.shape.Time })
	for _, name := range r.shape.By {
		columns = append(columns, def.Columns[def.Index(name)])
	}
	err = r.table.ReadFiles(d.files, columns, func(batch *columnar.Batch) error { return cmp.Or(ctx.Err(), s.deal(batch, timeAt)) })
	if err != nil {
		return nil, err
	}
	folders := slices.SortedFunc(maps.Values(s.folders), func(a, b *folder) int { return cmp.Compare(a.name, b.name) })
	err = parallel.Each(ctx, runtime.GOMAXPROCS(0), folders, func(_ context.Context, _ int, f *folder) error { return cmp.Or(s.flush(f), f.endFile()) })
	for _, f := range folders {
		files = append(files, f.files...)
	}
	for i, f := range files {
		f.name = path.Join(f.name, fmt.Sprintf(fileFormat, d.fingerprint, i+1, len(files)))
	}
	return files, err
}

func (s *splitter) deal(batch *columnar.Batch, timeAt int) error {
	touched, err := s.pick(batch, timeAt)
	if err != nil {
		return err
	}
	s.gatherer.Use(batch)
	for _, f := range touched {
		if f.waiting == nil {
			f.waiting = columnar.NewBatch(s.def.Columns)
		}
		s.gatherer.Gather(f.waiting, f.picked)
		// An empty vector has a cost too, which counts where there are many folders.
		const vectorBytes = 2 << 10
		size := f.waiting.Bytes() + vectorBytes*len(s.def.Columns)
		s.waiting, f.size, f.picked = s.waiting+size-f.size, size, nil
		for err == nil && (f.waiting != nil && f.waiting.Rows >= groupRows || s.waiting > waitingBytes) {
			full := f
			if s.waiting > waitingBytes {
				full = slices.MaxFunc(slices.Collect(maps.Values(s.folders)), func(a, b *folder) int { return cmp.Compare(a.size, b.size) })
			}
			s.waiting -= full.size
			err = s.flush(full)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// pick gives each row of the day to its folder, and returns the folders that got any.
func (s *splitter) pick(batch *columnar.Batch, timeAt int) (touched []*folder, err error) {
	zone, err := schema.Zone(s.shape.Timezone)
	if err != nil {
		return nil, err
	}
	start, end := derive.DayStart(s.day.number, zone), derive.DayStart(s.day.number+1, zone)
	by, next := batch.Vectors[len(s.def.Columns):], make([]int, len(s.shape.By))
	var key []byte
	for row := range batch.Rows {
		key = key[:0]
		for i := range by {
			if key = append(key, by[i].Valid[row]); by[i].Valid[row] != 0 {
				key = appendValue(key, &by[i], next[i])
				next[i]++
			}
			key = append(key, keyEnd...)
		}
		if timeAt >= 0 { // it has no nulls
			if at := batch.Vectors[timeAt].Numbers[row]; at < start || at >= end {
				continue
			}
		}
		f := s.folders[string(key)]
		if f == nil {
			if f, err = s.newFolder(string(key)); err != nil {
				return nil, err
			}
		}
		if f.picked == nil {
			touched = append(touched, f)
		}
		f.picked = append(f.picked, int32(row))
	}
	return touched, nil
}

// keyEnd is in no UTF-8 text. In a folder's key, each value has it behind, and before it 1, or 0 for null.
const keyEnd = "\xff"

func appendValue(text []byte, v *columnar.Vector, i int) []byte {
	switch v.Type {
	case schema.Bool:
		return strconv.AppendBool(text, v.Numbers[i] != 0)
	case schema.Long:
		return strconv.AppendInt(text, v.Numbers[i], 10)
	case schema.Date:
		return append(text, schema.Daily.Label(int32(v.Numbers[i]))...)
	default:
		return append(text, v.Texts.At(v.Codes[i])...)
	}
}

func (s *splitter) newFolder(key string) (*folder, error) {
	const advice = "use --by none --replace"
	if len(s.folders) == schema.MaxExportFolders {
		return nil, fmt.Errorf("%s would make more than %d folders in a day: %s", strings.Join(s.shape.By, ", "), schema.MaxExportFolders, advice)
	}
	f := &folder{name: s.shape.folder(s.day.label), stem: filepath.Join(s.dest.stageDir(), fmt.Sprint("day", s.day.label, "-", len(s.folders)))}
	values := strings.Split(key, keyEnd)
	for i, column := range s.shape.By {
		value, spelled := values[i][1:], source.HiveNull
		if values[i][0] != 0 {
			spelled = escape(value)
		}
		name := s.shape.exported(s.table.Def, column) + "=" + spelled
		if len(name) > maxFolderBytes {
			return nil, fmt.Errorf("the value %.40q… of %s is too long for a folder's name: %s", value, column, advice)
		}
		f.name = path.Join(f.name, name)
	}
	s.folders[key] = f
	return f, nil
}

// flush writes a folder's waiting rows as a row group. It changes nothing but that folder.
func (s *splitter) flush(f *folder) error {
	if f.waiting == nil {
		return nil
	}
	if f.writer == nil {
		// Its extension keeps it from a reader of **/*.parquet.
		file := &stagedFile{path: fmt.Sprint(f.stem, "-", len(f.files), ".tmp"), name: f.name}
		f.files, f.writer = append(f.files, file), columnar.NewWriter(file, &s.def)
	}
	err := f.writer.Write(f.waiting)
	if f.waiting, f.size = nil, 0; err != nil || f.writer.Bytes() < cmp.Or(s.fileBytes, fileBytes) {
		return err
	}
	return f.endFile()
}

func (f *folder) endFile() error {
	if f.writer == nil {
		return nil
	}
	summary, err := f.writer.Close()
	file := f.files[len(f.files)-1]
	file.rows, file.bytes, f.writer = summary.Rows, summary.Bytes, nil
	return err
}
