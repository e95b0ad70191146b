package testenv

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
)

// Kinesis starts a Kinesis server on loopback with one stream, points the test's environment at it, and returns its URL.
func Kinesis(t *testing.T, name string, shards int) string {
	t.Helper()
	Need(t, "TARN_KINESALITE")
	s := startService(t, "kinesis", t.TempDir())
	s.awaitPort()
	url := s.url()
	UseAWS(t, "AWS_ENDPOINT_URL_KINESIS", url)
	ChangeKinesis(t, url, "CreateStream", name, fmt.Sprintf(`"ShardCount":%d`, shards))
	return url
}

// ChangeKinesis calls an action with these JSON members, and waits until the stream is active again.
func ChangeKinesis(t *testing.T, url, action, name, members string) {
	t.Helper()
	call := func(action, body string) string {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body))
		request.Header = http.Header{
			"Content-Type": {"application/x-amz-json-1.1"}, "X-Amz-Target": {"Kinesis_20131202." + action}, "X-Amz-Date": {"20240101T000000Z"},
			"Authorization": {"AWS4-HMAC-SHA256 Credential=dummy, SignedHeaders=host, Signature=none"}, // it checks only the form
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		answer, err := io.ReadAll(response.Body)
		if err != nil || response.StatusCode != http.StatusOK {
			t.Fatalf("%s: %s %v", action, answer, err)
		}
		return string(answer)
	}
	call(action, fmt.Sprintf(`{"StreamName":%q,%s}`, name, members))
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if strings.Contains(call("DescribeStreamSummary", fmt.Sprintf(`{"StreamName":%q}`, name)), `"ACTIVE"`) {
			return
		}
	}
	t.Fatal("the stream did not become active")
}
