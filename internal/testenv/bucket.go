package testenv

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"tarn/internal/testenv/s3proxy"
)

// Bucket starts MinIO with an empty bucket behind a proxy, points the test's environment at the proxy, and returns a
// URL to set storage to.
func Bucket(t *testing.T) (url string, proxy *s3proxy.Proxy) {
	t.Helper()
	proxy = s3proxy.Start(MinIO(t))
	t.Cleanup(proxy.Close)
	settings, err := config.LoadDefaultConfig(t.Context(), config.WithRegion("us-east-1"))
	if err == nil {
		client := s3.NewFromConfig(settings, func(o *s3.Options) { o.UsePathStyle = true })
		_, err = client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: new("lakes")})
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("AWS_ENDPOINT_URL", proxy.URL)
	t.Setenv("AWS_ENDPOINT_URL_S3", proxy.URL)
	return "s3://lakes/one", proxy
}
