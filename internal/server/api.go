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

	"tarn/internal/app"
)

type body[T any] struct{ Body T }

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
	s.registerRollups(api)
	s.registerExplore(api)
	s.registerJobs(api)
	s.registerProfiles(api)
	s.registerPrivacy(api)
	s.registerVerify(api)
	s.registerAnomalies(api)
	register(api, huma.Operation{Method: http.MethodGet, Path: "/api/tables", OperationID: "tables", Summary: "List the tables"}, s.tables)
	register(api, huma.Operation{Method: http.MethodGet, Path: tableRoute, OperationID: "table", Summary: "Describe a table"}, s.table)
	register(api, huma.Operation{Method: http.MethodGet, Path: "/api/status", OperationID: "status", Summary: "Show the pipeline's state"}, s.status)
	api.OpenAPI().AddOperation(tailOperation(answers(eventStreamType, reflect.TypeFor[app.LiveEvent]())))

	return adapt(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Content-Type", jsonType) // whatever curl says by default
		mux.ServeHTTP(w, r)
	}))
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
