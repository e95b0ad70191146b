package main

import (
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"tarn/internal/testenv/s3proxy"
)

const s3Delay = 30 * time.Millisecond

// An s3Server is MinIO with the bucket lakes, behind a proxy.
type s3Server struct {
	*bench
	minio *exec.Cmd
	proxy *s3proxy.Proxy
}

func (b *bench) startS3() (*s3Server, error) {
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return nil, err
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	url, dir := "http://"+free.Addr().String(), filepath.Join(b.scratch, "minio")
	if err := errors.Join(free.Close(), os.MkdirAll(filepath.Join(dir, "lakes"), 0o755)); err != nil {
		return nil, err
	}
	script := filepath.Join(filepath.Dir(string(module)), "scripts", "services")
	s := &s3Server{bench: b, minio: exec.Command(script, "run", "minio", dir, url[strings.LastIndex(url, ":")+1:])}
	if err := s.minio.Start(); err != nil {
		return nil, err
	}
	s.proxy = s3proxy.Start(url)
	s.proxy.SetDelay(s3Delay)
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if response, err := http.Get(url + "/minio/health/cluster"); err == nil {
			if response.Body.Close(); response.StatusCode == http.StatusOK {
				return s, nil
			}
		}
	}
	s.stop()
	return nil, errors.New("MinIO did not start")
}

func (s *s3Server) stop() {
	s.proxy.Close()
	_ = s.minio.Process.Kill() // it may have ended
	_ = s.minio.Wait()
}

// newLake has every command use a new prefix, until leave.
func (s *s3Server) newLake(name string) (t *table, leave func(), err error) {
	t = &table{bench: s.bench, name: name}
	if t.lake, err = s.fresh("lake"); err != nil {
		return nil, nil, err
	}
	dir, err := os.MkdirTemp(s.scratch, name)
	if err != nil {
		return nil, nil, err
	}
	s.prepare = func(cmd *exec.Cmd) {
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "AWS_ENDPOINT_URL="+s.proxy.URL, "AWS_ENDPOINT_URL_S3="+s.proxy.URL,
			"AWS_ACCESS_KEY_ID=dummy", "AWS_SECRET_ACCESS_KEY=dummy-secret-key", "AWS_SESSION_TOKEN=", "AWS_PROFILE=", "AWS_REGION=",
			"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE="+os.DevNull, "AWS_SHARED_CREDENTIALS_FILE="+os.DevNull)
	}
	return t, func() { s.prepare = nil }, os.WriteFile(filepath.Join(dir, "tarn.yaml"), []byte("storage: s3://lakes/"+filepath.Base(dir)), 0o644)
}

func jsonOf(definition tree) string {
	text, _ := json.Marshal(definition) // a tree holds only what JSON does
	return string(text)
}
