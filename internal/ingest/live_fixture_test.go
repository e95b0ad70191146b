package ingest_test

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/collect"
	"tarn/internal/engine"
	"tarn/internal/ingest"
	"tarn/internal/lake"
	"tarn/internal/source"
	"tarn/internal/storage"
	"tarn/internal/stream"
)

// pipeline is a lake with a stream, which a test fills in place of the collector.
type pipeline struct {
	*testing.T
	lake   *lake.Lake
	engine *engine.Engine
	disk   *storage.Disk
	stream *stream.Disk
	out    stream.Appender
	// age is how long ago the next requests arrive.
	age time.Duration
}

func newPipeline(t *testing.T) *pipeline {
	t.Helper()
	dir := t.TempDir()
	l, err := lake.Create(t.Context(), dir)
	require.NoError(t, err)
	p := &pipeline{T: t, lake: l, engine: engine.New(l.ScratchDir())}
	p.disk, err = storage.NewDisk(dir)
	require.NoError(t, err)
	p.stream = stream.NewDisk(p.disk, "stream")
	p.out, err = p.stream.Writer()
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, p.out.Close())
		require.NoError(t, p.engine.Close())
		require.NoError(t, l.Close())
	})
	return p
}

func (p *pipeline) send(kind, table, app, body string) {
	e := collect.Envelope{Body: []byte(body), Received: time.Now().Add(-p.age), Kind: kind, Table: table, App: app}
	require.NoError(p, p.out.Append(e.Record()))
}

// track sends one batch of messages with these ids to the table events.
func (p *pipeline) track(app string, ids ...string) {
	var messages []string
	for _, id := range ids {
		messages = append(messages, fmt.Sprintf(`{"type":"track","event":"open","messageId":%q,"userId":"u-%[1]s"}`, id))
	}
	p.send(collect.Batch, "events", app, `{"batch":[`+strings.Join(messages, ",")+`]}`)
}

// ingest is one life of an ingester.
func (p *pipeline) ingest() ingest.LiveStats {
	live := ingest.NewLive(p.lake, p.engine, p.stream)
	require.NoError(p, live.CatchUp(p.Context()))
	stats := live.Stats()
	require.Empty(p, stats.Stalled)
	return stats
}

// forget is a kill just before the ingester's position was saved.
func (p *pipeline) forget() {
	_, err := p.lake.DB().ExecContext(p.Context(), "DELETE FROM tarn_ingested")
	require.NoError(p, err)
}

func (p *pipeline) table(name string) *lake.Table {
	t, err := p.lake.Table(p.Context(), name)
	require.NoError(p, err)
	return t
}

// values are those of an SQL expression for each row, as sorted text.
func (p *pipeline) values(table, expression string) (values []string) {
	t := p.table(table)
	query := fmt.Sprintf("SELECT coalesce((%s)::VARCHAR, 'NULL') FROM (%s) ORDER BY 1", expression, t.Relation(t.Files, lake.RelationOptions{}))
	require.NoError(p, p.engine.Query(p.Context(), engine.Statement{SQL: query}, func(rows *sql.Rows) error {
		for rows.Next() {
			values = append(values, "")
			if err := rows.Scan(&values[len(values)-1]); err != nil {
				return err
			}
		}
		return nil
	}))
	return values
}

// request writes a file beside the lake's own, and asks for it to be loaded into the table orders.
func (p *pipeline) request(name, content, id string) ingest.Request {
	path := p.lake.Path(filepath.Join(storage.ScratchDir, name))
	require.NoError(p, os.WriteFile(path, []byte(content), 0o600))
	listing, err := source.Find(p.Context(), []string{path})
	require.NoError(p, err)
	request := ingest.Request{Table: "orders", Files: listing.Files, Mode: ingest.Replace}
	request.Roles.ID = id
	return request
}

// load gives the rows, the duplicates and the rejects.
func (p *pipeline) load(name, content, id string) [3]int64 {
	r, err := ingest.Load(p.Context(), p.lake, p.engine, p.request(name, content, id))
	require.NoError(p, err)
	return [3]int64{r.Rows, r.Duplicates, r.Rejected}
}
