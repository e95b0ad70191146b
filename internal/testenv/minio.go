package testenv

import (
	"net/http"
	"os"
	"os/exec"
	"testing"
	"time"
)

// S3Secret is the secret key of the server that MinIO starts.
const S3Secret = "dummy-secret-key"

// MinIO starts an empty S3 server on loopback, points the test's environment at it, and returns its URL.
func MinIO(t *testing.T) string {
	t.Helper()
	program := Need(t, "TARN_MINIO")
	address := freeAddress(t)
	server := exec.CommandContext(t.Context(), program, "server", "--quiet", "--address", address, t.TempDir())
	server.Env = append(os.Environ(), "MINIO_UPDATE=off", "MINIO_BROWSER=off", "MINIO_CALLHOME_ENABLE=off",
		"MINIO_ROOT_USER=dummy", "MINIO_ROOT_PASSWORD="+S3Secret)
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() }) // the end of the context has killed it
	url := "http://" + address
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": url, "AWS_ENDPOINT_URL_S3": url, "AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": S3Secret,
		"AWS_SESSION_TOKEN": "", "AWS_PROFILE": "", "AWS_REGION": "", "AWS_DEFAULT_REGION": "", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv(name, value)
	}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if response, err := http.Get(url + "/minio/health/cluster"); err == nil {
			if response.Body.Close(); response.StatusCode == http.StatusOK {
				return url
			}
		}
	}
	t.Fatal("MinIO did not start")
	return ""
}
