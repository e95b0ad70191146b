package serve

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tarn/internal/testenv"
	"tarn/internal/testenv/tarntest"
)

func TestAServerOutlastsS3(t *testing.T) {
	testenv.Long(t)
	url, proxy := testenv.Bucket(t)
	s := &site{Site: tarntest.AtHome(t), client: &http.Client{Timeout: patience}}
	s.dir = s.Dir
	require.NoError(t, os.WriteFile(filepath.Join(s.dir, "tarn.yaml"), []byte("storage: "+url), 0o600))
	proxy.FailEvery(3)
	s.write, s.read = s.key("write", "--app", "shop"), s.key("read")
	s.start().track("before", "open")
	const all = "SELECT count(*), count(DISTINCT id) FROM events"
	s.await("", all, "[[1,1]]")

	// It collects through an outage, and even through a restart in it.
	proxy.FailEvery(1)
	s.track("during", "open")
	require.NoError(t, s.server.Process.Kill())
	_ = s.server.Wait() // it was killed
	require.NoError(t, os.RemoveAll(filepath.Join(s.dir, "tarn-data", "cache")))
	s.start().track("restarted", "open")
	s.expect(http.StatusServiceUnavailable, s.read, "/api/sql", sql(all))
	proxy.FailEvery(3)
	s.await("", all, "[[3,3]]")
	s.await(s.key("read", "--app", "shop"), all, "[[3,3]]")
	s.stop()

	// A forgotten user leaves the archive, the tables and the cache.
	traces := func(user string) []string {
		download := filepath.Join(s.dir, "tarn-data", "download")
		defer os.RemoveAll(download)
		testenv.Download(t, url, download)
		return testenv.Traces(t, filepath.Join(s.dir, "tarn-data"), user)
	}
	// A copier that is stopped before it is over the outage leaves its events to the next server.
	for began := time.Now(); !strings.Contains(fmt.Sprint(traces("user-during")), "download/archive/") && time.Since(began) < patience; s.stop() {
		s.start().await("", all, "[[3,3]]")
	}
	for _, place := range []string{"download/archive/", "download/tables/", "cache/tables/"} {
		assert.Contains(t, fmt.Sprint(traces("user-during")), place)
	}
	s.tarn("forget", "user-during", "--yes")
	require.Empty(t, traces("user-during"))

	s.tarn("table", "drop", "events", "--yes")
	s.tarn("replay", "--from", "2020-01-01", "--to", time.Now().AddDate(0, 0, 2).Format(time.DateOnly))
	require.Contains(t, s.tarn("sql", all), "[2,2]")
	require.NotContains(t, s.log()+s.tarn("status"), testenv.S3Secret)
}
