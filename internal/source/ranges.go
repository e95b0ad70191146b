package source

import (
	"fmt"
	"io"
	"os"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"tarn/internal/storage"
)

// Ranges reads parts of a file's stored bytes.
type Ranges interface {
	io.ReaderAt
	io.Closer
}

// OpenRanges opens a file of which little will be read, such as a Parquet footer. In S3, each read is a request.
func (f File) OpenRanges() (Ranges, error) {
	if f.Remote() {
		return objectRanges{f.object}, nil
	}
	return os.Open(f.Path)
}

type objectRanges struct{ *object }

func (o objectRanges) ReadAt(p []byte, offset int64) (int, error) {
	size := min(int64(len(p)), o.size-offset)
	if size <= 0 {
		return 0, io.EOF
	}
	response, err := o.bucket.client.GetObject(o.bucket.ctx, &s3.GetObjectInput{
		Bucket: &o.bucket.name, Key: &o.key, IfMatch: &o.etag, Range: new(fmt.Sprintf("bytes=%d-%d", offset, offset+size-1)),
	})
	if err != nil {
		return 0, storage.Explain(err)
	}
	defer response.Body.Close()
	n, err := io.ReadFull(response.Body, p[:size])
	if err != nil {
		return n, storage.Explain(err)
	} else if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (objectRanges) Close() error { return nil }
