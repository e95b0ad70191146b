package lake

import (
	"bytes"
	"context"
	"errors"
	"fmt"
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
func (l *Lake) location(name string) string {
	if l.remote != nil {
		return l.Where(name)
	}
	return "file://" + filepath.ToSlash(l.Path(name))
}

// tableLocation is escaped, since the library parses this one location as a URL. A prefix in S3 needs no escapes.
func (l *Lake) tableLocation(table string) string {
	name := path.Join(tablesDir, table)
	if l.remote != nil {
		return l.Where(name)
	}
	return (&url.URL{Scheme: "file", Path: filepath.ToSlash(l.Path(name))}).String()
}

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
	find := func(_ context.Context, _ *url.URL, properties map[string]string) (iceio.IO, error) {
		l, ok := openLakes.Load(properties[lakeProperty])
		if !ok {
			return nil, errors.New("the lake is closed")
		}
		return catalogIO{l.(*Lake)}, nil
	}
	for _, scheme := range []string{"file", "s3"} {
		iceio.Unregister(scheme)
		iceio.Register(scheme, find)
	}
})

// catalogIO lets the catalog library read and write metadata files in a Store, with their checksums.
type catalogIO struct{ lake *Lake }

func (c catalogIO) Open(location string) (iceio.File, error) {
	content, err := c.lake.readSummed(nameAt(location))
	return catalogReader{bytes.NewReader(content)}, err
}

func (c catalogIO) Remove(location string) error { return c.lake.store.Remove(nameAt(location)) }

func (c catalogIO) WriteFile(location string, content []byte) error {
	return storage.WriteFile(c.lake.store, nameAt(location), withSumField(nameAt(location), content))
}

func (c catalogIO) Create(location string) (iceio.FileWriter, error) {
	return &catalogWriter{io: c, location: location}, nil
}

type catalogReader struct{ *bytes.Reader }

func (catalogReader) Stat() (fs.FileInfo, error) { return nil, errors.ErrUnsupported }
func (catalogReader) Close() error               { return nil }

type catalogWriter struct {
	bytes.Buffer
	io       catalogIO
	location string
}

func (w *catalogWriter) Close() error { return w.io.WriteFile(w.location, w.Bytes()) }
