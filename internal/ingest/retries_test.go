package ingest_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/collect"
)

func TestEventsAndObjectsThatShareACommitEachHaveTheirKey(t *testing.T) {
	for _, id := range []string{"id", "order_id"} {
		p := newPipeline(t)
		p.load("a.csv", "timestamp,"+id+"\n2024-04-01T10:00:00Z,o1\n", id)
		for range 2 {
			for range 2 {
				p.send("track", "orders", "web", `{"messageId":"m"}`)
				p.send("track", "orders", "ios", `{"messageId":"m"}`)
				p.send(collect.Rows, "orders", "", `{"`+id+`":"o1"} {"`+id+`":"o2"}`)
			}
			p.ingest()
		}
		require.Equal(t, []string{"ios/m", "o1", "o2", "web/m"}, p.values("orders", "coalesce(app_id || '/' || id, "+id+")"), id)
	}
}

func TestObjectsBesideEventsAreNoRetriesWithoutAnIDRole(t *testing.T) {
	p := newPipeline(t)
	p.load("a.csv", "timestamp,id\n2024-04-01T10:00:00Z,o1\n", "")
	for range 2 {
		p.send("track", "orders", "web", `{"messageId":"m"}`)
		p.send(collect.Rows, "orders", "", `{"id":"o2"}`)
	}
	p.ingest()
	require.Equal(t, []string{"m", "o1", "o2", "o2"}, p.values("orders", "id"))
}
