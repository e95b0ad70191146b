package testenv

import (
	"os"
	"testing"
)

// S3Secret is the secret key of the server that MinIO starts.
const S3Secret = "dummy-secret-key"

// MinIO starts an empty S3 server on loopback, points the test's environment at it, and returns its URL.
func MinIO(t *testing.T) string {
	t.Helper()
	Need(t, "TARN_MINIO")
	s := startService(t, "minio", t.TempDir())
	s.awaitPage("/minio/health/cluster", "")
	UseAWS(t, "AWS_ENDPOINT_URL", s.url())
	t.Setenv("AWS_ENDPOINT_URL_S3", s.url())
	return s.url()
}

// UseAWS sets an endpoint's variable and dummy keys, and shuts out the machine's own AWS settings.
func UseAWS(t *testing.T, endpoint, url string) {
	t.Helper()
	for name, value := range map[string]string{
		endpoint: url, "AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": S3Secret,
		"AWS_SESSION_TOKEN": "", "AWS_PROFILE": "", "AWS_REGION": "", "AWS_DEFAULT_REGION": "", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv(name, value)
	}
}
