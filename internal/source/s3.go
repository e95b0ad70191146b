package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
)

const (
	s3Scheme = "s3://"
	// Requests is how many may be under way to S3 at once. Each mostly waits.
	Requests = 32
	// patience is how long S3 may be silent.
	patience = time.Minute
)

// ErrUnavailable marks a failure that says nothing about the file, so that trying later may help.
var ErrUnavailable = errors.New("S3 is unavailable")

var bucketName = regexp.MustCompile(`^[\w.-]+$`)

func splitURL(name string) (bucket, key string, ok bool) {
	rest, ok := strings.CutPrefix(name, s3Scheme)
	bucket, key, _ = strings.Cut(rest, "/")
	return bucket, key, ok
}

// bucket is the tree of a bucket's objects.
type bucket struct {
	ctx    context.Context
	client *s3.Client
	name   string
}

// AWSSettings are those of the usual chain, with credentials that were found.
func AWSSettings(ctx context.Context) (aws.Config, error) {
	transport := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
		t.MaxIdleConnsPerHost, t.ResponseHeaderTimeout = 2*Requests, patience
	})
	settings, err := config.LoadDefaultConfig(ctx, config.WithDefaultRegion("us-east-1"), config.WithHTTPClient(transport))
	if err != nil {
		return settings, fmt.Errorf("read the AWS settings: %w", err)
	}
	if _, err := settings.Credentials.Retrieve(ctx); err != nil {
		if _, ok := errors.AsType[*processcreds.ProviderError](err); ok {
			err = errors.New("credential_process failed") // the SDK would quote its output
		}
		return settings, fmt.Errorf("found no AWS credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE (%w)", err)
	}
	return settings, nil
}

// IsS3 reports whether a path is an s3:// URL.
func IsS3(path string) bool { return strings.HasPrefix(path, s3Scheme) }

// ConnectS3 gives a client for the bucket of an s3:// URL, in that bucket's region.
func ConnectS3(ctx context.Context, url string) (client *s3.Client, bucket, key string, err error) {
	if err := CheckPath(url); err != nil {
		return nil, "", "", err
	}
	bucket, key, _ = splitURL(url)
	b, err := connect(ctx, bucket)
	if err != nil {
		return nil, "", "", err
	}
	return b.client, bucket, key, nil
}

func connect(ctx context.Context, name string) (*bucket, error) {
	settings, err := AWSSettings(ctx)
	if err != nil {
		return nil, err
	}
	b := &bucket{ctx: ctx, name: name, client: s3.NewFromConfig(settings, func(o *s3.Options) {
		o.UsePathStyle, o.DisableLogOutputChecksumValidationSkipped = o.BaseEndpoint != nil, true
	})}
	// The SDK follows no redirect to a bucket's region. S3 names the region even to those who may not ask.
	_, err = b.client.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: &name})
	switch status, header := answerOf(err); {
	case err == nil:
	case status == http.StatusNotFound:
		return nil, fmt.Errorf("there is no bucket %s", s3Scheme+name)
	case status == 0:
		return nil, fmt.Errorf("%s: %w", s3Scheme+name, explain(err))
	case header.Get(regionHeader) != "":
		b.client = s3.New(b.client.Options(), func(o *s3.Options) { o.Region = header.Get(regionHeader) })
	}
	return b, nil
}

const regionHeader = "X-Amz-Bucket-Region"

// answerOf is the response that an error reports. The status is 0 if there was none.
func answerOf(err error) (status int, header http.Header) {
	if failure, ok := errors.AsType[*awshttp.ResponseError](err); ok && failure.Response != nil && failure.Response.Response != nil {
		return failure.Response.StatusCode, failure.Response.Header
	}
	return 0, nil
}

// explain shortens an error of the SDK, which has done its retries. It never wraps it: a connection that broke must
// not pass for the end of a file.
func explain(err error) error {
	text := err.Error()
	if answer, ok := errors.AsType[smithy.APIError](err); ok {
		text = answer.ErrorCode() + ": " + answer.ErrorMessage()
	}
	if status, _ := answerOf(err); status == http.StatusForbidden {
		return errors.New(text)
	}
	return fmt.Errorf("%w: %s", ErrUnavailable, text)
}

func (b *bucket) node(key, etag *string, size *int64) node {
	o := &object{bucket: b, key: aws.ToString(key), etag: aws.ToString(etag), size: aws.ToInt64(size)}
	name := s3Scheme + b.name + "/" + o.key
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
	switch status, _ := answerOf(err); {
	case err == nil:
		return b.node(&key, head.ETag, head.ContentLength), nil
	case status/100 == 4: // the answer has no body, so the listing says more
		return node{}, fs.ErrNotExist
	}
	return node{}, fmt.Errorf("%s: %w", name, explain(err))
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
			return nil, fmt.Errorf("list %s: %w", folder+prefix, explain(err))
		}
		for _, o := range page.Contents {
			if key := aws.ToString(o.Key); !strings.HasSuffix(key, "/") && !strings.HasSuffix(key, "_$folder$") { // these stand for folders
				nodes = append(nodes, b.node(o.Key, o.ETag, o.Size))
			}
		}
		for _, p := range page.CommonPrefixes {
			nodes = append(nodes, node{name: s3Scheme + b.name + "/" + strings.TrimSuffix(aws.ToString(p.Prefix), "/"), folder: true})
		}
	}
	return nodes, nil
}
