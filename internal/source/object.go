package source

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"tarn/internal/storage"
)

const (
	// maxResumes is how often in a row a download may break off without a byte of progress.
	maxResumes = 3
	// smallObject is the most that is fetched ahead of its reader, and so held in memory.
	smallObject = 2 << 20
)

// object is one version of an object in S3.
type object struct {
	bucket    *bucket
	key, etag string
	size      int64
	// ahead, if set, gives the content, or nil if the reader is to try for itself.
	ahead chan []byte
}

func (o *object) open() io.ReadCloser {
	if o.ahead != nil {
		if content := <-o.ahead; content != nil {
			return io.NopCloser(bytes.NewReader(content))
		}
	}
	return &download{object: o, ctx: o.bucket.ctx}
}

// ReadAhead fetches the small objects among files side by side, until stop. The files must be opened in about this order.
func ReadAhead(ctx context.Context, files []File) (stop func()) {
	queue := make(chan *object, len(files))
	for _, f := range files {
		if f.Remote() && f.Size <= smallObject {
			f.object.ahead = make(chan []byte)
			queue <- f.object
		}
	}
	close(queue)
	ctx, cancel := context.WithCancel(ctx)
	var fetchers sync.WaitGroup
	for range min(Requests, len(queue)) {
		fetchers.Go(func() {
			for o := range queue {
				select {
				case o.ahead <- o.fetch(ctx):
				case <-ctx.Done():
				}
				close(o.ahead)
			}
		})
	}
	return func() {
		cancel()
		fetchers.Wait()
	}
}

func (o *object) fetch(ctx context.Context) []byte {
	if ctx.Err() != nil {
		return nil
	}
	d := &download{object: o, ctx: ctx}
	defer d.Close()
	content, err := io.ReadAll(d)
	if err != nil {
		return nil
	}
	return content
}

// download reads an object. Where the connection breaks it asks for the rest of the same version, and it ends with
// io.EOF only after the last byte.
type download struct {
	*object
	ctx     context.Context
	body    io.ReadCloser
	cancel  context.CancelFunc
	offset  int64
	resumes int
	failure error
}

func (d *download) Read(p []byte) (n int, err error) {
	for n == 0 && len(p) > 0 && d.failure == nil {
		n, d.failure = d.readOnce(p)
	}
	return n, d.failure
}

func (d *download) readOnce(p []byte) (int, error) {
	if d.size == 0 {
		return 0, io.EOF
	}
	if d.body == nil {
		if err := d.request(); err != nil {
			return 0, err
		}
	}
	silence := time.AfterFunc(storage.Patience, d.cancel)
	n, err := d.body.Read(p)
	if silence.Stop(); n > 0 {
		d.offset, d.resumes = d.offset+int64(n), 0
	}
	switch d.resumes++; {
	case d.offset > d.size:
		return 0, ErrChanged
	case err == nil || err == io.EOF && d.offset == d.size:
		return n, err
	case d.offset == d.size || d.resumes > maxResumes || d.ctx.Err() != nil:
		return n, storage.Explain(fmt.Errorf("the download broke off after %d of %d bytes: %w", d.offset, d.size, err))
	}
	return n, d.Close()
}

func (d *download) request() error {
	request := &s3.GetObjectInput{Bucket: &d.bucket.name, Key: &d.key, IfMatch: &d.etag}
	if d.offset > 0 {
		request.Range = new(fmt.Sprintf("bytes=%d-", d.offset))
	}
	ctx, cancel := context.WithCancel(d.ctx)
	response, err := d.bucket.client.GetObject(ctx, request)
	if err == nil {
		d.body, d.cancel = response.Body, cancel
		return nil
	}
	cancel()
	if status := storage.StatusOf(err); status == http.StatusNotFound || status == http.StatusPreconditionFailed {
		return ErrChanged
	}
	return storage.Explain(err)
}

// Close ends the current request.
func (d *download) Close() error {
	if d.body != nil {
		_ = d.body.Close() // it was only read
		d.cancel()
		d.body = nil
	}
	return nil
}

// ErrChanged says that a file is no longer what it was when it was listed.
var ErrChanged = storage.ErrChanged
