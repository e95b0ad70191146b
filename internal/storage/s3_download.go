package storage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// maxResumes is how often in a row a download may break off without a byte of progress.
const maxResumes = 5

// ErrChanged says that a file is no longer what it was when it was listed or opened.
var ErrChanged = errors.New("it was changed or removed while it was being read: try again")

// version is one content of an object.
type version struct {
	etag *string
	size int64
}

// download writes the bytes of want that the file has. Where the connection breaks, it asks for the rest of the same
// version. A nil etag takes the current one.
func (s *S3) download(ctx context.Context, name string, etag *string, want Extent, out io.Writer) (version, error) {
	v := version{etag: etag}
	err := s.request(ctx, "read", name, func(ctx context.Context, client *s3.Client) error {
		for stalls := 0; ; stalls++ {
			n, resumable, err := s.downloadOnce(ctx, client, name, &v, want, out)
			if n > 0 {
				want, stalls = Extent{want.Offset + n, want.Size - n}, 0
			}
			if err == nil || !resumable || stalls == maxResumes {
				return err
			}
		}
	})
	return v, err
}

func (s *S3) downloadOnce(ctx context.Context, client *s3.Client, name string, v *version, want Extent, out io.Writer) (n int64, resumable bool, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	response, err := client.GetObject(ctx, &s3.GetObjectInput{
		Bucket: &s.bucket, Key: s.key(name), IfMatch: v.etag, Range: new(fmt.Sprintf("bytes=%d-%d", want.Offset, want.End()-1)),
	})
	switch status := StatusOf(err); {
	case status == http.StatusRequestedRangeNotSatisfiable: // the file ends before, as an empty one always does
		return 0, false, nil
	case codeOf(err) == "NoSuchKey" && v.etag != nil:
		return 0, false, ErrChanged
	case err != nil:
		return 0, false, err
	}
	defer response.Body.Close()
	first, last, size := int64(0), aws.ToInt64(response.ContentLength)-1, aws.ToInt64(response.ContentLength)
	if response.ContentRange != nil {
		_, err = fmt.Sscanf(*response.ContentRange, "bytes %d-%d/%d", &first, &last, &size)
	}
	if err != nil || first != want.Offset || last+1 != min(want.End(), size) {
		return 0, false, errors.New("the server answered with other bytes than were asked for")
	}
	*v = version{response.ETag, size}
	silence := time.AfterFunc(Patience, cancel)
	defer silence.Stop()
	n, err = io.CopyN(watchedWriter{out, silence}, response.Body, last+1-first)
	_, local := errors.AsType[*fs.PathError](err)
	return n, !local, err
}

// watchedWriter puts a timer off with each write.
type watchedWriter struct {
	io.Writer
	silence *time.Timer
}

func (w watchedWriter) Write(p []byte) (int, error) {
	w.silence.Reset(Patience)
	return w.Writer.Write(p)
}

// Open implements Store. The reader holds one large piece at a time, so it suits reading in order. If the file is
// replaced or removed meanwhile, it fails with ErrChanged.
func (s *S3) Open(name string) (Reader, error) { return s.OpenContext(context.Background(), name) }

// OpenContext is Open for a reader that stops with ctx.
func (s *S3) OpenContext(ctx context.Context, name string) (_ Reader, err error) {
	r := &s3Reader{ctx: ctx, store: s, name: name}
	if r.version, err = s.download(ctx, name, nil, Extent{0, pieceBytes}, &r.piece); err != nil {
		return nil, err
	}
	return r, nil
}

// OpenCopy is Open for reading in any order. A file of several pieces is first copied whole to the disk.
func (s *S3) OpenCopy(name string) (Reader, error) {
	r, err := s.Open(name)
	if err != nil || r.Size() <= pieceBytes {
		return r, err
	}
	scratch, err := s.newScratch()
	if err != nil {
		return nil, err
	}
	if _, err := io.Copy(scratch, io.NewSectionReader(r, 0, r.Size())); err != nil {
		return nil, errors.Join(err, scratch.Close())
	}
	return scratch, nil
}

type s3Reader struct {
	ctx   context.Context
	store *S3
	name  string
	version

	mu    sync.Mutex
	start int64
	piece bytes.Buffer
}

func (r *s3Reader) ReadAt(p []byte, offset int64) (n int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for ; n < len(p); n += copy(p[n:], r.piece.Bytes()[offset+int64(n)-r.start:]) {
		switch at := offset + int64(n); {
		case at >= r.size || at < 0:
			return n, io.EOF
		case at < r.start || at >= r.start+int64(r.piece.Len()):
			r.start = at
			r.piece.Reset()
			if _, err := r.store.download(r.ctx, r.name, r.etag, Extent{at, pieceBytes}, &r.piece); err != nil {
				return n, err
			} else if r.piece.Len() == 0 {
				return n, ErrChanged
			}
		}
	}
	return n, nil
}

func (r *s3Reader) Size() int64  { return r.size }
func (r *s3Reader) Close() error { return nil }
