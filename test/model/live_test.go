//go:build linux

package model

import (
	"fmt"
	"maps"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tarn/internal/testenv/tarntest"
)

// A request sends one row to a server.
type request struct {
	table string
	row   record
}

// serve sends events and clicks, some of them twice, through a kill or a full disk. It ends once the server's own upkeep
// has brought the lake in line.
func (h *history) serve() {
	h.Log("serve")
	server := h.Serve()
	var requests []request
	for i := range 12 {
		table := pick(h.dice, "events", "clicks")
		r := request{table, h.invent(table, h.dice.IntN(12))}
		r.row["id"] = fmt.Sprint("live-", len(h.sent)+i)
		if old := h.dice.IntN(4 * (len(h.sent) + 1)); old < len(h.sent) && h.tables[h.sent[old].table][h.sent[old].row["id"]] != nil {
			r = h.sent[old]
		}
		requests = append(requests, r)
	}
	fault := h.dice.IntN(3)
	free := func() {}
	if fault == 0 {
		free = h.disk.fill(h.room())
		h.disk.confine(server.Process.Pid)
	}
	for _, r := range requests[:8] {
		if err := h.post(server, r); err != nil {
			require.ErrorContains(h, err, "503")
			requests = append(requests, r)
		}
	}
	time.Sleep(time.Duration(h.dice.IntN(1200)) * time.Millisecond)
	if free(); fault == 1 {
		require.ErrorContains(h, server.End(os.Kill), "killed")
		server = h.Serve()
	}
	for _, r := range requests[6:] {
		require.EventuallyWithT(h, func(c *assert.CollectT) { require.NoError(c, h.post(server, r)) }, tarntest.Patience, 100*time.Millisecond)
	}
	for _, r := range requests {
		h.load(r.table, []record{r.row}, false)
	}
	h.sent = append(h.sent, requests...)
	h.await()
	require.NoError(h, server.End(syscall.SIGTERM))
}

func (h *history) post(server *tarntest.Server, r request) error {
	key, path := h.clickKey, "/v1/tables/clicks"
	if r.table == "events" {
		key, path = h.trackKey, "/v1/"+r.row["type"]
	}
	_, err := server.Call(h.Context(), key, path, h.line(r.table, r.row))
	return err
}

// await also waits for the stream to be taken whole, lest a retry come after a later delete.
func (h *history) await() {
	require.EventuallyWithT(h, func(c *assert.CollectT) {
		status, err := h.reader.Status(h.Context())
		require.NoError(c, err)
		require.Zero(c, status.LakeLagSeconds)
		h.compareRows(c)
	}, tarntest.Patience, 300*time.Millisecond)
}

// removeLive deletes live events, which a replay must not bring back.
func (h *history) removeLive() {
	table, digit := pick(h.dice, "events", "clicks"), fmt.Sprint(h.dice.IntN(10))
	where := fmt.Sprintf("id LIKE 'live-%%%s'", digit)
	if table == "events" {
		where += " AND type = 'track'" // links outlive their rows
	}
	h.run("table", "delete", table, "--where", where)
	maps.DeleteFunc(h.tables[table], func(id string, r record) bool {
		return strings.HasPrefix(id, "live-") && strings.HasSuffix(id, digit) && r["type"] != "identify"
	})
	h.run("replay", "--from", "2000-01-01", "--to", "2200-01-01")
}
