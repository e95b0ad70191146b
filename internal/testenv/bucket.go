package testenv

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"

	"tarn/internal/testenv/s3proxy"
)

// Bucket starts MinIO with an empty bucket behind a proxy, points the test's environment at the proxy, and returns a
// URL to set storage to.
func Bucket(t *testing.T) (url string, proxy *s3proxy.Proxy) {
	t.Helper()
	proxy = s3proxy.Start(MinIO(t))
	t.Cleanup(proxy.Close)
	_, err := s3Client(t).CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: new("lakes")})
	require.NoError(t, err)
	t.Setenv("AWS_ENDPOINT_URL", proxy.URL)
	t.Setenv("AWS_ENDPOINT_URL_S3", proxy.URL)
	return "s3://lakes/one", proxy
}

func s3Client(t *testing.T) *s3.Client {
	settings, err := config.LoadDefaultConfig(t.Context(), config.WithRegion("us-east-1"))
	require.NoError(t, err)
	return s3.NewFromConfig(settings, func(o *s3.Options) { // the proxy may be failing requests
		o.UsePathStyle, o.Retryer = true, retry.AddWithMaxBackoffDelay(retry.AddWithMaxAttempts(retry.NewStandard(func(r *retry.StandardOptions) {
			r.RateLimiter = ratelimit.None
		}), 30), time.Millisecond)
	})
}

// Download copies the objects below an s3:// URL into a folder, with none of Tarn's code. There must be some.
func Download(t *testing.T, url, dir string) {
	t.Helper()
	bucket, prefix, _ := strings.Cut(strings.TrimPrefix(url, "s3://")+"/", "/")
	client := s3Client(t)
	page, err := client.ListObjectsV2(t.Context(), &s3.ListObjectsV2Input{Bucket: &bucket, Prefix: &prefix})
	require.NoError(t, err)
	require.NotEmpty(t, page.Contents)
	require.Nil(t, page.NextContinuationToken, "too many objects")
	for _, o := range page.Contents {
		object, err := client.GetObject(t.Context(), &s3.GetObjectInput{Bucket: &bucket, Key: o.Key})
		require.NoError(t, err)
		content, err := io.ReadAll(object.Body)
		path := filepath.Join(dir, strings.TrimPrefix(*o.Key, prefix))
		require.NoError(t, errors.Join(err, object.Body.Close(), os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o600)))
	}
}
