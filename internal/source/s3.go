package source

import (
	"context"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"tarn/internal/storage"
)

// Requests is how many files are read from S3 at once.
const Requests = storage.Requests / 2

func splitURL(name string) (bucket, key string, ok bool) {
	rest, ok := strings.CutPrefix(name, storage.S3Scheme)
	bucket, key, _ = strings.Cut(rest, "/")
	return bucket, key, ok
}

// bucket is the tree of a bucket's objects.
type bucket struct {
	ctx    context.Context
	client *s3.Client
	name   string
}

func connect(ctx context.Context, name string) (*bucket, error) {
	client, _, _, err := storage.ConnectS3(ctx, storage.S3Scheme+name)
	if err != nil {
		return nil, err
	}
	return &bucket{ctx: ctx, name: name, client: client}, nil
}

func (b *bucket) node(key, etag *string, size *int64) node {
	o := &object{bucket: b, key: aws.ToString(key), etag: aws.ToString(etag), size: aws.ToInt64(size)}
	name := storage.S3Scheme + b.name + "/" + o.key
	return node{name: name, File: File{Path: name, Size: o.size, Stamp: fmt.Sprintf("%s-%d", strings.Trim(o.etag, `"`), o.size), object: o}}
}

// stat needs no right to list, so that one object can be loaded without it.
func (b *bucket) stat(name string) (node, error) {
	_, key, _ := splitURL(name)
	switch {
	case key == "":
		return node{folder: true}, nil
	case strings.HasSuffix(key, "/"):
		return node{}, fs.ErrNotExist
	}
	head, err := b.client.HeadObject(b.ctx, &s3.HeadObjectInput{Bucket: &b.name, Key: &key})
	switch status := storage.StatusOf(err); {
	case err == nil:
		return b.node(&key, head.ETag, head.ContentLength), nil
	case status/100 == 4: // the answer has no body, so the listing says more
		return node{}, fs.ErrNotExist
	}
	return node{}, fmt.Errorf("%s: %w", name, storage.Explain(err))
}

// levels goes as far as a folder's name rules others out. Beyond it, a request for each folder would cost more than
// one for each thousand objects.
func (b *bucket) levels(segments []string) int {
	for i, segment := range slices.Backward(segments) {
		if start := literalStart(segment); len(segments) == 1 || start != "" && (i < len(segments)-1 || start == segment) {
			return i + 1
		}
	}
	return 0
}

func (b *bucket) list(folder, prefix string, deep bool) (nodes []node, err error) {
	_, key, _ := splitURL(folder + prefix)
	request := &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: &key}
	if !deep {
		request.Delimiter = new("/")
	}
	for pages := s3.NewListObjectsV2Paginator(b.client, request); pages.HasMorePages(); {
		page, err := pages.NextPage(b.ctx)
		if err != nil {
			return nil, fmt.Errorf("list %s: %w", folder+prefix, storage.Explain(err))
		}
		for _, o := range page.Contents {
			if key := aws.ToString(o.Key); !strings.HasSuffix(key, "/") && !strings.HasSuffix(key, "_$folder$") { // these stand for folders
				nodes = append(nodes, b.node(o.Key, o.ETag, o.Size))
			}
		}
		for _, p := range page.CommonPrefixes {
			nodes = append(nodes, node{name: storage.S3Scheme + b.name + "/" + strings.TrimSuffix(aws.ToString(p.Prefix), "/"), folder: true})
		}
	}
	return nodes, nil
}
