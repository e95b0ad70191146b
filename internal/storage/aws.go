package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
)

const (
	// S3Scheme starts the URL of a bucket.
	S3Scheme = "s3://"
	// Requests is how many a store has under way to S3 at once. Each mostly waits.
	Requests = 64
	// Patience is how long S3 may be silent.
	Patience = time.Minute

	// If S3 refuses a third of all requests, one in three billion fails all its attempts. They take about eight seconds.
	attempts     = 20
	firstPause   = 25 * time.Millisecond
	longestPause = time.Second
	regionHeader = "X-Amz-Bucket-Region"
)

// ErrUnavailable marks a failure that says nothing about the file, so that trying later may help.
var ErrUnavailable = errors.New("S3 is unavailable")

// ErrRejected is among those, but says that S3 is up: it is how an expired or malformed session token is answered.
var ErrRejected = errors.New("it rejects the request")

// IsS3 reports whether a path is an s3:// URL.
func IsS3(path string) bool { return strings.HasPrefix(path, S3Scheme) }

var bucketName = regexp.MustCompile(`^[\w.-]+$`)

// SplitURL takes an s3:// URL apart. Its error does not quote the URL, which may hold a secret by mistake.
func SplitURL(url string) (bucket, key string, err error) {
	bucket, key, _ = strings.Cut(strings.TrimPrefix(url, S3Scheme), "/")
	if !IsS3(url) || !bucketName.MatchString(bucket) {
		err = errors.New("an S3 path is s3://BUCKET/KEY, with no pattern and no credentials in the bucket's name")
	}
	return bucket, key, err
}

// AWSSettings are those of the usual chain, with credentials that were found.
func AWSSettings(ctx context.Context) (aws.Config, error) {
	transport := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
		t.MaxIdleConnsPerHost, t.ResponseHeaderTimeout = Requests, Patience
	})
	settings, err := config.LoadDefaultConfig(ctx, config.WithDefaultRegion("us-east-1"), config.WithHTTPClient(transport), config.WithLogger(logging.Nop{}))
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

func newClient(ctx context.Context) (*s3.Client, error) {
	settings, err := AWSSettings(ctx)
	if err != nil {
		return nil, err
	}
	client := s3.NewFromConfig(settings, func(o *s3.Options) {
		o.UsePathStyle = o.BaseEndpoint != nil
		o.Retryer = retry.NewStandard(func(r *retry.StandardOptions) {
			// The quota of retries would run out while S3 asks to slow down, which is when they are needed.
			r.MaxAttempts, r.RateLimiter = attempts, ratelimit.None
			r.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) {
				return rand.N(min(firstPause<<min(attempt, 10), longestPause)), nil
			})
			r.Retryables = append(r.Retryables, retry.IsErrorRetryableFunc(func(err error) aws.Ternary {
				if errors.Is(err, io.ErrUnexpectedEOF) || StatusOf(err) == http.StatusTooManyRequests || codeOf(err) == "ConditionalRequestConflict" {
					return aws.TrueTernary
				}
				return aws.UnknownTernary
			}))
		})
	})
	if endpoint := client.Options().BaseEndpoint; endpoint != nil && !endpointURL.MatchString(*endpoint) {
		return nil, errors.New("AWS_ENDPOINT_URL must be a URL such as https://host:9000, without credentials")
	}
	return client, nil
}

var endpointURL = regexp.MustCompile(`^(?i:https?)://[^@?#\s]+$`)

// inRegion gives a client for the region that a refusal names, if that is another. The SDK follows no redirect, and
// S3 names the region even to those who may not ask.
func inRegion(client *s3.Client, refusal error) (_ *s3.Client, moved bool) {
	_, header := answerTo(refusal)
	region := header.Get(regionHeader)
	if region == "" || region == client.Options().Region {
		return client, false
	}
	return s3.New(client.Options(), func(o *s3.Options) { o.Region = region }), true
}

// ConnectS3 gives a client for the bucket of an s3:// URL, in that bucket's region.
func ConnectS3(ctx context.Context, url string) (client *s3.Client, bucket, key string, err error) {
	if bucket, key, err = SplitURL(url); err != nil {
		return nil, "", "", err
	}
	if client, err = newClient(ctx); err != nil {
		return nil, "", "", err
	}
	_, err = client.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: &bucket})
	switch status := StatusOf(err); {
	case status == http.StatusNotFound:
		return nil, "", "", fmt.Errorf("there is no bucket %s", S3Scheme+bucket)
	case err != nil && status == 0:
		return nil, "", "", fmt.Errorf("%s: %w", S3Scheme+bucket, Explain(err))
	}
	client, _ = inRegion(client, err)
	return client, bucket, key, nil
}

func answerTo(err error) (status int, _ http.Header) {
	if failure, ok := errors.AsType[*awshttp.ResponseError](err); ok && failure.Response != nil && failure.Response.Response != nil {
		return failure.Response.StatusCode, failure.Response.Header
	}
	return 0, nil
}

// StatusOf is the HTTP status that an error of the SDK reports, or 0 if there was no answer.
func StatusOf(err error) int {
	status, _ := answerTo(err)
	return status
}

func codeOf(err error) string {
	if answer, ok := errors.AsType[smithy.APIError](err); ok {
		return answer.ErrorCode()
	}
	return ""
}

// Explain shortens an error of the SDK, which has done its retries. It never wraps it: a connection that broke must
// not pass for the end of a file.
func Explain(err error) error {
	text := err.Error()
	if answer, ok := errors.AsType[smithy.APIError](err); ok {
		text = answer.ErrorCode() + ": " + answer.ErrorMessage()
	}
	switch StatusOf(err) {
	case http.StatusForbidden:
		return errors.New(text)
	case http.StatusBadRequest:
		return fmt.Errorf("%w: %w: %s", ErrUnavailable, ErrRejected, text)
	}
	return fmt.Errorf("%w: %s", ErrUnavailable, text)
}
