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
)

func TestServerFollowsLayoutAndRetention(t *testing.T) {
	s := newSite(t, "").start()
	send := func(first, daysAgo int) {
		var batch []string
		for id := first; id < first+20; id++ {
			batch = append(batch, fmt.Sprintf(`{"type":"track","messageId":"%d","event":"e%d","userId":"u%[1]d","timestamp":%[3]q}`,
				id, id%2, time.Now().AddDate(0, 0, -daysAgo).Format(time.RFC3339)))
		}
		s.expect(http.StatusOK, s.write, "/v1/batch", `{"batch":[`+strings.Join(batch, ",")+`]}`)
	}
	apply := func(keys string) string {
		require.NoError(t, os.WriteFile(filepath.Join(s.dir, "tables.yaml"), []byte("tables: {events: {"+keys+"}}"), 0o600))
		return s.tarn("apply", "tables.yaml", "--force")
	}
	const counts = "SELECT count(*), count(DISTINCT id) FROM events"
	send(0, 0)
	send(20, 40)
	s.await("", counts, "[[40,40]]")
	s.eventually(func(c *assert.CollectT) { require.Contains(c, s.tarn("job", "list"), `"retain"`) })

	require.Contains(t, apply(`partition: [month, event, "bucket(4, id)"], sort: id`), "the server writes 40 stored row(s) anew")
	send(40, 0)
	send(0, 0) // retries are found in any layout
	s.await("", counts, "[[60,60]]")
	s.eventually(func(c *assert.CollectT) {
		require.Contains(t, s.expect(http.StatusOK, s.read, "/api/sql", sql(counts)), "[[60,60]]")
		require.Contains(c, s.tarn("table", "show", "events"), `"files_to_rewrite":0`)
	})
	require.Contains(t, s.tarn("sql", "SELECT event FROM events WHERE id = '21'"), `"rows":[["e1"]],"stats":{"files_read":1,`)

	// Rows that come too late go with the scheduler's next look.
	s.stop()
	require.Contains(t, apply("partition: day, retain: 7d"), "dropped 20 row(s)")
	s.start("--roles", "collect,ingest,query")
	send(60, 50)
	s.await("", counts, "[[60,60]]")
	s.stop()
	s.start().await("", counts, "[[40,40]]")
	require.Contains(t, s.expect(http.StatusOK, s.read, "/api/audience", `{"table":"events","audience":{}}`), `"estimate":80,`)
	s.eventually(func(c *assert.CollectT) { require.Contains(c, s.log(), "dropped 20 row(s) of events") })
}
