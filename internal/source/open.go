package source

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/zeebo/xxh3"

	"tarn/internal/schema"
)

const stdinName = "stdin"

var (
	gzipMagic = []byte{0x1f, 0x8b}
	zstdMagic = []byte{0x28, 0xb5, 0x2f, 0xfd}
	// Parallel compressors start with a frame that decoders skip.
	zstdSkippableMagic = []byte{0x50, 0x2a, 0x4d, 0x18}
)

// Content is a file's bytes after decompression. It hashes what is read, which identifies the file whatever its
// name and packing.
type Content struct {
	File File

	file   io.ReadCloser
	stored counter
	reader io.Reader
	packed bool
	*decoders
	bytes int64
}

// decoders are reused, since a load may open many small files.
type decoders struct {
	buffer *bufio.Reader
	gzip   gzip.Reader
	zstd   *zstd.Decoder
	hash   *xxh3.Hasher
}

var idleDecoders = sync.Pool{New: func() any {
	// With one goroutine, which is the caller's, a decoder needs no closing. The options are constant and valid.
	z, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(schema.MaxZstdWindow))
	return &decoders{buffer: bufio.NewReaderSize(nil, 32<<10), zstd: z, hash: xxh3.New()}
}}

// counter reads the stored bytes. It keeps their error, which a decoder would report as damage.
type counter struct {
	io.Reader
	total   *atomic.Int64
	failure error
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	if c.total.Add(int64(n)); err != nil && err != io.EOF {
		c.failure = err
	}
	return n, err
}

// Open starts reading the file. It adds the stored bytes that it reads to progress.
func (f File) Open(progress *atomic.Int64) (*Content, error) {
	c := &Content{File: f, file: os.Stdin}
	var err error
	if f.Remote() {
		c.file = f.object.open()
	} else if f.Path != stdinName {
		if c.file, err = os.OpenFile(f.Path, f.openFlags(), 0); err != nil {
			return nil, err
		}
	}
	c.stored, c.decoders = counter{Reader: c.file, total: progress}, idleDecoders.Get().(*decoders)
	c.buffer.Reset(&c.stored)
	c.hash.Reset()
	for _, column := range f.Columns {
		_, _ = fmt.Fprintf(c.hash, "%q=%q\n", column.Name, column.Value) // a hash cannot fail
	}
	magic, _ := c.buffer.Peek(len(zstdMagic)) // Read reports any error
	switch {
	case bytes.HasPrefix(magic, gzipMagic):
		c.reader, c.packed, err = &c.gzip, true, c.gzip.Reset(c.buffer)
	case bytes.Equal(magic, zstdMagic) || bytes.Equal(magic, zstdSkippableMagic):
		c.reader, c.packed, err = c.zstd, true, c.zstd.Reset(c.buffer)
	default:
		c.reader = c.buffer
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", f.Path, c.damaged(err)), c.Close())
	}
	return c, nil
}

// openFlags spare four system calls: Go would make the file non-blocking, find that it cannot be polled, and undo that.
func (f File) openFlags() int {
	if f.Stamp == "" {
		return os.O_RDONLY // a pipe must wait for its writer
	}
	return os.O_RDONLY | syscall.O_NONBLOCK
}

// damaged does not wrap its cause, since a cut-off stream must not pass for the end of the file.
func (c *Content) damaged(cause error) error {
	if c.stored.failure != nil {
		return c.stored.failure
	}
	return errors.New("the compressed data is damaged or cut short: " + cause.Error())
}

// Read implements io.Reader.
func (c *Content) Read(p []byte) (int, error) {
	expected := c.File.Expected
	if expected != nil {
		p = p[:min(int64(len(p)), expected.Bytes-c.bytes)]
	}
	n, err := c.reader.Read(p)
	c.bytes += int64(n)
	_, _ = c.hash.Write(p[:n]) // a hash cannot fail
	if err != nil && !errors.Is(err, io.EOF) && c.packed {
		err = c.damaged(err)
	}
	if expected != nil && (errors.Is(err, io.EOF) || c.bytes == expected.Bytes) {
		if c.Identity() != *expected {
			return 0, ErrChanged
		}
		return n, io.EOF
	}
	return n, err
}

// Identity identifies the bytes read so far, together with the columns that the path supplies.
type Identity struct {
	Bytes int64  `json:"bytes"`
	Hash  string `json:"hash"`
}

// Identity is that of the bytes read so far.
func (c *Content) Identity() Identity {
	return Identity{Bytes: c.bytes, Hash: fmt.Sprintf("%x", c.hash.Sum128().Bytes())}
}

// Seekable is the open file, if its content can be read at any offset.
func (c *Content) Seekable() (io.ReaderAt, bool) {
	file, ok := c.file.(io.ReaderAt)
	return file, ok && !c.packed && c.File.Stamp != ""
}

// Close closes the file.
func (c *Content) Close() error {
	idleDecoders.Put(c.decoders)
	c.decoders, c.reader = nil, nil
	if c.file == os.Stdin {
		return nil
	}
	return c.file.Close()
}
