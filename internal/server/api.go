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

// api adds routes to a server and to its OpenAPI description at once.
type api struct {
	huma.API
	routes map[string]route
	// role is what a node needs for the routes that are added, or empty.
	role  app.Role
	serve fasthttp.RequestHandler
}

// An operation is a route of the API.
type operation struct {
	// pattern is a method, a space and a path.
	pattern     string
	access      access
	id, summary string
}

func (s *Server) addAPI() {
	config := huma.DefaultConfig("Tarn", "1")
	config.OpenAPIPath, config.DocsPath, config.SchemasPath, config.CreateHooks = "/api/openapi", "", "", nil
	config.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", schemaName)
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"key": {Type: "http", Scheme: "bearer"}}
	config.Security = []map[string][]string{{"key": {}}}
	mux := http.NewServeMux()
	anyNode := api{API: humago.New(mux, config), routes: s.routes, serve: adapt(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Content-Type", jsonType) // whatever curl says by default
		mux.ServeHTTP(w, r)
	}))}
	queryNode := anyNode
	queryNode.role = app.QueryRole

	s.routes["/api/openapi.json"] = route{http.MethodGet, anyReader, "", anyNode.serve}
	s.addSQL(queryNode)
	s.addAudiences(queryNode)
	s.addRollups(queryNode)
	s.addExplore(queryNode)
	s.addAnomalies(queryNode)
	s.addTables(queryNode)
	s.addTail(queryNode)
	s.addAlerts(anyNode)
	s.addJobs(anyNode)
	s.addPrivacy(anyNode)
	s.addLake(anyNode)
}

// add routes an operation, and describes it but for its request and answer.
func (a api) add(op operation) huma.Operation {
	method, path, _ := strings.Cut(op.pattern, " ")
	a.routes[path] = route{method, op.access, a.role, a.serve}
	return huma.Operation{Method: method, Path: path, OperationID: op.id, Summary: op.summary}
}

// answers describes a body that huma does not write itself.
func (a api) answers(contentType string, example any) map[string]*huma.Response {
	schema := a.OpenAPI().Components.Schemas.Schema(reflect.TypeOf(example), true, "")
	return map[string]*huma.Response{"200": {Description: "OK", Content: map[string]*huma.MediaType{contentType: {Schema: schema}}}}
}

// register answers with a value, as JSON.
func register[I, O any](a api, op operation, serve func(context.Context, *I) (O, error)) {
	huma.Register(a.API, a.add(op), func(ctx context.Context, in *I) (*body[O], error) {
		out, err := serve(ctx, in)
		if err != nil {
			return nil, failureOf(err)
		}
		return &body[O]{out}, nil
	})
}

// registerList is register for a question without parameters.
func registerList[O any](a api, op operation, list func(context.Context) (O, error)) {
	register(a, op, func(ctx context.Context, _ *struct{}) (O, error) { return list(ctx) })
}

// registerReply answers with what a worker writes. That is usually like the example, and of the content type.
func registerReply[I any](a api, op operation, contentType string, example any, ask func(context.Context, *I) (*app.Reply, string, error)) {
	described := a.add(op)
	described.Responses = a.answers(contentType, example)
	huma.Register(a.API, described, func(ctx context.Context, in *I) (*encoded, error) {
		reply, contentType, err := ask(ctx, in)
		if err != nil {
			return nil, failureOf(err)
		}
		exchangeOf(ctx).reply = reply
		return &encoded{Type: contentType}, nil
	})
}

// orInvalid blames the request for an error that tells no other cause.
func orInvalid[T any](value T, err error) (T, error) {
	if err != nil {
		return value, app.RefusalOf(err, app.Invalid)
	}
	return value, nil
}

// named is a request that has only a name.
type named struct {
	Name string `json:"name"`
}

func byName(change func(ctx context.Context, name string) error) func(context.Context, *body[named]) (named, error) {
	return func(ctx context.Context, in *body[named]) (named, error) { return in.Body, change(ctx, in.Body.Name) }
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
