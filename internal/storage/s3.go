package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"golang.org/x/sync/semaphore"
)

const (
	// pieceBytes is the most that one request moves, unless a file has more pieces than S3 allows.
	pieceBytes = 8 << 20
	// requestTimeout bounds a request with all its retries.
	requestTimeout = 5 * Patience
)

// S3 is a Store below a prefix of a bucket. It keeps nothing on this machine; see Cache.
type S3 struct {
	// ScratchDir holds the files that are being written. Empty means the system's folder.
	ScratchDir string

	client         atomic.Pointer[s3.Client]
	bucket, prefix string
	slots          *semaphore.Weighted
}

// Engines disagree on how to escape any other character in a location.
var plainPrefix = regexp.MustCompile(`^[\w.=/-]*$`)

// OpenS3 returns the store at an s3:// URL. It finds credentials, but asks S3 nothing yet.
func OpenS3(ctx context.Context, url string) (*S3, error) {
	bucket, prefix, err := SplitURL(strings.TrimRight(url, "/"))
	if err != nil {
		return nil, err
	}
	if !plainPrefix.MatchString(prefix) || prefix != "" && !fs.ValidPath(prefix) || prefix == "." {
		return nil, errors.New("a prefix is made of letters, digits and _ - = . /, and has no empty, . or .. part")
	}
	client, err := newClient(ctx)
	if err != nil {
		return nil, err
	}
	s := &S3{bucket: bucket, prefix: prefix, slots: semaphore.NewWeighted(Requests)}
	s.client.Store(client)
	return s, nil
}

// URL is where a name is. That of the empty name is the store's own.
func (s *S3) URL(name string) string { return S3Scheme + path.Join(s.bucket, s.prefix, name) }

// Endpoint is the server that stands in for AWS, if one does.
func (s *S3) Endpoint() string { return aws.ToString(s.client.Load().Options().BaseEndpoint) }

func (s *S3) key(name string) *string { return new(path.Join(s.prefix, name)) }

// request makes one call, and keeps its slot through the SDK's pauses, so that a struggling S3 gets fewer new ones.
// Its errors are *fs.PathError, as a disk's are.
func (s *S3) request(ctx context.Context, op, name string, call func(context.Context, *s3.Client) error) error {
	if !fs.ValidPath(name) {
		return &fs.PathError{Op: op, Path: name, Err: fs.ErrInvalid}
	}
	if err := s.slots.Acquire(ctx, 1); err != nil {
		return &fs.PathError{Op: op, Path: s.URL(name), Err: err}
	}
	defer s.slots.Release(1)
	limited, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	client := s.client.Load()
	err := call(limited, client)
	if client, moved := inRegion(client, err); moved {
		s.client.Store(client)
		err = call(limited, client)
	}
	_, local := errors.AsType[*fs.PathError](err)
	switch code, status := codeOf(err), StatusOf(err); {
	case err == nil:
		return nil
	case errors.Is(ctx.Err(), context.Canceled):
		err = ctx.Err()
	case code == "NoSuchBucket":
		err = fmt.Errorf("there is no bucket %s", S3Scheme+s.bucket)
	case code == "NoSuchKey" || code == "NotFound" && op == "stat":
		err = fs.ErrNotExist
	case status == http.StatusPreconditionFailed && op == "write":
		err = fs.ErrExist
	case status == http.StatusPreconditionFailed:
		err = ErrChanged
	case !local && !errors.Is(err, ErrChanged):
		err = Explain(err)
	}
	return &fs.PathError{Op: op, Path: s.URL(name), Err: err}
}

func (s *S3) head(ctx context.Context, name string) (head *s3.HeadObjectOutput, err error) {
	err = s.request(ctx, "stat", name, func(ctx context.Context, client *s3.Client) (err error) {
		head, err = client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &s.bucket, Key: s.key(name)})
		return err
	})
	return head, err
}

// Size asks for a file's length, and so whether it exists.
func (s *S3) Size(ctx context.Context, name string) (int64, error) {
	head, err := s.head(ctx, name)
	if err != nil {
		return 0, err
	}
	return aws.ToInt64(head.ContentLength), nil
}

// Create implements Store.
func (s *S3) Create(name string) (Writer, error) {
	if !fs.ValidPath(name) {
		return nil, &fs.PathError{Op: "create", Path: name, Err: fs.ErrInvalid}
	}
	upload, err := s.NewUpload()
	if err != nil {
		return nil, err
	}
	return namedUpload{upload, name}, nil
}

type namedUpload struct {
	*Upload
	name string
}

func (u namedUpload) Close() error { return errors.Join(u.send(u.name, false), u.Upload.Close()) }

// Remove implements Store. S3 does not tell whether the file was there.
func (s *S3) Remove(name string) error {
	return s.request(context.Background(), "remove", name, func(ctx context.Context, client *s3.Client) error {
		_, err := client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &s.bucket, Key: s.key(name)})
		return err
	})
}

// List implements Store.
func (s *S3) List(dir string) (entries []Entry, err error) {
	root := strings.TrimPrefix(s.prefix+"/", "/")
	input := &s3.ListObjectsV2Input{Bucket: &s.bucket, Prefix: &root}
	if dir != "." {
		input.Prefix = new(root + dir + "/")
	}
	for more := true; more && err == nil; {
		err = s.request(context.Background(), "list", dir, func(ctx context.Context, client *s3.Client) error {
			page, err := client.ListObjectsV2(ctx, input)
			if err != nil {
				return err
			}
			for _, o := range page.Contents {
				if name := strings.TrimPrefix(aws.ToString(o.Key), root); fs.ValidPath(name) { // else it stands for a folder
					entries = append(entries, Entry{Name: name, Size: aws.ToInt64(o.Size), Modified: aws.ToTime(o.LastModified).In(time.Local)})
				}
			}
			input.ContinuationToken, more = page.NextContinuationToken, page.NextContinuationToken != nil && aws.ToBool(page.IsTruncated)
			return nil
		})
	}
	return entries, err
}
