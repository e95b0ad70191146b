package server

import (
	"context"
	"net/http"
	"path"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/valyala/fasthttp"
	"github.com/valyala/fasthttp/fasthttpadaptor"

	"tarn/internal/app"
	"tarn/internal/query"
)

type sqlRequest struct {
	SQL      string `json:"sql" doc:"One SELECT, in DuckDB's dialect."`
	Timezone string `json:"timezone,omitempty" doc:"The zone of calendar days and of the result. The default is UTC."`
	Explain  bool   `json:"explain,omitempty" doc:"Also say which files were read."`

	// Every answer comes from the table's own rows, so these ask for what happens anyway.
	NoCache   bool `json:"no_cache,omitempty" doc:"Reuse no earlier result."`
	NoRollups bool `json:"no_rollups,omitempty" doc:"Read no summary table."`
}

// sqlAnswer describes what the output package writes.
type sqlAnswer struct {
	Columns []string `json:"columns"`
	Rows    [][]any  `json:"rows"`
	query.Summary
}

type body[T any] struct{ Body T }

// encoded is an answer that is JSON already.
type encoded struct {
	Type string `header:"Content-Type"`
	Body []byte
}

func (s *Server) newAPI() fasthttp.RequestHandler {
	config := huma.DefaultConfig("Tarn", "1")
	config.OpenAPIPath, config.DocsPath, config.SchemasPath, config.CreateHooks = "/api/openapi", "", "", nil
	config.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", schemaName)
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"key": {Type: "http", Scheme: "bearer"}}
	config.Security = []map[string][]string{{"key": {}}}
	mux := http.NewServeMux()
	api := humago.New(mux, config)
	answers := func(contentType string, t reflect.Type) map[string]*huma.Response {
		schema := config.Components.Schemas.Schema(t, true, "")
		return map[string]*huma.Response{"200": {Description: "OK", Content: map[string]*huma.MediaType{contentType: {Schema: schema}}}}
	}

	register(api, huma.Operation{
		Method: http.MethodPost, Path: "/api/sql", OperationID: "sql", Summary: "Run one SELECT",
		Responses: answers(jsonType, reflect.TypeFor[sqlAnswer]()),
	}, s.sql)
	s.registerAudiences(api, answers)
	register(api, huma.Operation{Method: http.MethodGet, Path: "/api/tables", OperationID: "tables", Summary: "List the tables"}, s.tables)
	register(api, huma.Operation{Method: http.MethodGet, Path: tableRoute, OperationID: "table", Summary: "Describe a table"}, s.table)
	register(api, huma.Operation{Method: http.MethodGet, Path: "/api/status", OperationID: "status", Summary: "Show the pipeline's state"}, s.status)
	api.OpenAPI().AddOperation(tailOperation(answers(eventStreamType, reflect.TypeFor[app.LiveEvent]())))

	return fasthttpadaptor.NewFastHTTPHandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Content-Type", jsonType) // whatever curl says by default
		// fasthttp's own context ends as soon as a drain begins, and is reused after the request.
		mux.ServeHTTP(w, r.WithContext(context.WithValue(context.Background(), scopeKey{}, scopeOf(r.Context()))))
	})
}

// schemaName tells types of the same name apart by their package.
func schemaName(t reflect.Type, hint string) string {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	name := huma.DefaultSchemaNamer(t, hint)
	if pkg := path.Base(t.PkgPath()); pkg != "app" && pkg != "server" && pkg != "." {
		return strings.ToUpper(pkg[:1]) + pkg[1:] + name
	}
	return name
}

func register[I, O any](api huma.API, op huma.Operation, serve func(context.Context, *I) (*O, error)) {
	huma.Register(api, op, func(ctx context.Context, in *I) (*O, error) {
		out, err := serve(ctx, in)
		if err != nil {
			return nil, failureOf(err)
		}
		return out, nil
	})
}

func (s *Server) sql(ctx context.Context, in *body[sqlRequest]) (*encoded, error) {
	answer, err := s.node.Workers.SQL(ctx, scopeOf(ctx), query.Request{SQL: in.Body.SQL, Timezone: in.Body.Timezone, Explain: in.Body.Explain, NoCache: in.Body.NoCache})
	return &encoded{jsonType, answer}, err
}

func (s *Server) tables(ctx context.Context, _ *struct{}) (*body[[]app.TableSummary], error) {
	tables, err := s.node.TablesIn(ctx, scopeOf(ctx))
	return &body[[]app.TableSummary]{tables}, err
}

type tableRequest struct {
	Table string `path:"table"`
}

func (s *Server) table(ctx context.Context, in *tableRequest) (*body[app.TableDetails], error) {
	table, err := s.node.TableIn(ctx, scopeOf(ctx), in.Table)
	return &body[app.TableDetails]{table}, err
}

func (s *Server) status(ctx context.Context, _ *struct{}) (*body[app.Status], error) {
	status, err := s.node.Status(ctx)
	return &body[app.Status]{status}, err
}
