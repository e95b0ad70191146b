package lake

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"path"
	"path/filepath"
	"strings"
	"sync"

	iceio "github.com/apache/iceberg-go/io"

	"tarn/internal/storage"
)

// The folders of a table. Every file is tables/TABLE/FOLDER/NAME.
const (
	dataDir     = "data"
	metadataDir = "metadata"
)

func fileName(table, folder, base string) string { return path.Join(tablesDir, table, folder, base) }

// location is how Iceberg metadata names a file. Other engines do not unescape it, so it is not escaped.
func (l *Lake) location(name string) string { return "file://" + filepath.ToSlash(l.Path(name)) }

// nameAt is the file of this lake that a location stands for. It ignores the root that the location was written
// under, which is why a copy of a lake can never touch the original.
func nameAt(location string) string {
	parts := strings.Split(location, "/")
	return strings.Join(parts[max(0, len(parts)-4):], "/")
}

// The catalog library finds its file IO in a global registry, and its own never syncs. This property of the
// catalog leads it to ours.
const lakeProperty = "tarn.lake"

var openLakes sync.Map

func (l *Lake) key() string { return fmt.Sprintf("%p", l) }

func (l *Lake) register() string {
	registerIO()
	openLakes.Store(l.key(), l)
	return l.key()
}

var registerIO = sync.OnceFunc(func() {
	iceio.Unregister("file")
	iceio.Register("file", func(_ context.Context, _ *url.URL, properties map[string]string) (iceio.IO, error) {
		l, ok := openLakes.Load(properties[lakeProperty])
		if !ok {
			return nil, errors.New("the lake is closed")
		}
		return catalogIO{l.(*Lake).store}, nil
	})
})

// catalogIO lets the catalog library read and write metadata files in a Store.
type catalogIO struct{ store storage.Store }

func (c catalogIO) Open(location string) (iceio.File, error) {
	r, err := c.store.Open(nameAt(location))
	if err != nil {
		return nil, err
	}
	return catalogReader{io.NewSectionReader(r, 0, r.Size()), r}, nil
}

func (c catalogIO) Remove(location string) error { return c.store.Remove(nameAt(location)) }

func (c catalogIO) WriteFile(location string, content []byte) error {
	return storage.WriteFile(c.store, nameAt(location), content)
}

func (c catalogIO) Create(location string) (iceio.FileWriter, error) {
	w, err := c.store.Create(nameAt(location))
	return catalogWriter{w}, err
}

type catalogReader struct {
	*io.SectionReader
	io.Closer
}

func (catalogReader) Stat() (fs.FileInfo, error) { return nil, errors.ErrUnsupported }

type catalogWriter struct{ storage.Writer }

func (w catalogWriter) ReadFrom(r io.Reader) (int64, error) { return io.Copy(w.Writer, r) }
