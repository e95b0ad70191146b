package testenv

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// Its own command would listen on every interface.
const kinesalite = `const server = require(process.argv[1])({createStreamMs: 0, updateStreamMs: 0, shardLimit: 100})
server.listen(0, '127.0.0.1', () => console.log(server.address().port))`

// Kinesis starts a Kinesis server on loopback with one stream, points the test's environment at it, and returns its URL.
func Kinesis(t *testing.T, name string, shards int) string {
	t.Helper()
	server := exec.CommandContext(t.Context(), "node", "-e", kinesalite, Need(t, "TARN_KINESALITE"))
	stdout, err := server.StdoutPipe()
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() }) // the end of the context has killed it
	port, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		t.Fatal("kinesalite did not start: ", err)
	}
	url := "http://127.0.0.1:" + strings.TrimSpace(port)
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL_KINESIS": url, "AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": S3Secret,
		"AWS_SESSION_TOKEN": "", "AWS_PROFILE": "", "AWS_REGION": "", "AWS_DEFAULT_REGION": "", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv(name, value)
	}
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
