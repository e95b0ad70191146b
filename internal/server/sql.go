package server

import (
	"cmp"
	"context"

	"tarn/internal/app"
	"tarn/internal/query"
	"tarn/internal/query/output"
)

type sqlRequest struct {
	SQL       string        `json:"sql" doc:"One SELECT, in the engine's dialect."`
	Engine    string        `json:"engine,omitempty" enum:"duckdb,trino,athena" doc:"The default is duckdb."`
	Timezone  string        `json:"timezone,omitempty" doc:"The zone of calendar days and of the result. The default is UTC."`
	Explain   bool          `json:"explain,omitempty" doc:"Also say how the answer was made."`
	NoCache   bool          `json:"no_cache,omitempty" doc:"Reuse no earlier result."`
	NoRollups bool          `json:"no_rollups,omitempty" doc:"Read no summary table."`
	Format    output.Format `json:"format,omitempty" enum:"json,csv,jsonl" doc:"The default is json."`
	Raw       bool          `json:"raw,omitempty" doc:"In CSV, leave text as it is, even where a spreadsheet would run it."`
}

// sqlAnswer describes what the output package writes.
type sqlAnswer struct {
	Columns []string `json:"columns"`
	Rows    [][]any  `json:"rows"`
	query.Summary
}

var contentTypes = map[output.Format]string{output.JSON: jsonType, output.CSV: csvType, output.JSONLines: "application/jsonl"}

func (s *Server) addSQL(a api) {
	registerReply(a, operation{"POST /api/sql", anyReader, "sql", "Run one SELECT"}, jsonType, sqlAnswer{}, s.sql)
}

func (s *Server) sql(ctx context.Context, in *body[sqlRequest]) (_ *app.Reply, contentType string, _ error) {
	b := in.Body
	request := query.Request{SQL: b.SQL, Engine: b.Engine, Timezone: b.Timezone, Explain: b.Explain, NoCache: b.NoCache, NoRollups: b.NoRollups}
	encoding := app.Encoding{Format: cmp.Or(b.Format, output.JSON), Raw: b.Raw}
	exchangeOf(ctx).guards = encoding.Guards()
	reply, err := s.node.Workers.SQL(ctx, scopeOf(ctx), request, encoding)
	return reply, contentTypes[encoding.Format], err
}
