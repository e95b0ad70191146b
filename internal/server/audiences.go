package server

import (
	"context"
	"encoding/json"
	"net/http"
	"reflect"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"tarn/internal/app"
	"tarn/internal/audience"
	"tarn/internal/state"
)

const csvType = "text/csv; charset=utf-8"

// AudienceOfTable is part of several requests. It is exported because huma embeds only such types.
type AudienceOfTable struct {
	Table    string          `json:"table"`
	Audience json.RawMessage `json:"audience" doc:"A criterion, a saved audience, or a union, intersect or except of audiences."`
}

// AudienceOnDay is all that decides who the members are.
type AudienceOnDay struct {
	AudienceOfTable
	AsOf     string `json:"as_of,omitempty" doc:"The day on which last ends. The default is today."`
	Timezone string `json:"timezone,omitempty" doc:"The zone of the days. The default is the table's."`
	Engine   string `json:"engine,omitempty" enum:"duckdb,trino,athena" doc:"The engine for scans. The default is that of the server's settings."`
}

type audienceRequest struct {
	AudienceOnDay
	Exact     bool            `json:"exact,omitempty" doc:"Count the ids themselves."`
	MaxError  *float64        `json:"max_error,omitempty" minimum:"0" exclusiveMaximum:"1" doc:"Take a dearer way if the bounds are wider than this share. The default is 0.05."`
	BudgetMS  int32           `json:"budget_ms,omitempty" minimum:"0" doc:"After this time, answer with the bounds so far. It is at most two thirds of the timeout."`
	NoCache   bool            `json:"no_cache,omitempty" doc:"Reuse no earlier result."`
	Nodes     bool            `json:"nodes,omitempty" doc:"Also size every node of the tree."`
	Explain   bool            `json:"explain,omitempty" doc:"Also say how the answer was made."`
	By        string          `json:"by,omitempty" doc:"Also break the audience down by day, week, month or a column."`
	Retention audience.Period `json:"retention,omitempty" enum:"day,week,month" doc:"Also follow cohorts by this period."`
	History   audience.Period `json:"history,omitempty" enum:"day,week,month" doc:"Also give the size at the end of the latest such periods."`
}

type verifyRequest struct {
	Table     string          `json:"table,omitempty"`
	Random    int             `json:"random,omitempty" minimum:"0" maximum:"10000" doc:"Verify this many random audiences, not the saved ones."`
	Seed      uint64          `json:"seed,omitempty"`
	Expected  json.RawMessage `json:"expected,omitempty" doc:"A list of another system's answers, each with audience and size."`
	Tolerance float64         `json:"tolerance,omitempty" minimum:"0" doc:"The share by which an expected size may be off."`
}

type saveRequest struct {
	Name string `json:"name"`
	AudienceOfTable
	Replace bool `json:"replace,omitempty" doc:"Change an audience of that name."`
}

type deleteRequest struct {
	Name string `json:"name"`
}

func (s *Server) registerAudiences(api huma.API, answers func(string, reflect.Type) map[string]*huma.Response) {
	route := func(method, path, id, summary string, answer any) huma.Operation {
		return huma.Operation{Method: method, Path: path, OperationID: id, Summary: summary, Responses: answers(typeOf(id == "members"), reflect.TypeOf(answer))}
	}
	askAudience(s, api, route(http.MethodPost, "/api/audience", "audience", "Size an audience", audience.Result{}),
		func(in *body[audienceRequest]) app.AudienceQuestion { return in.Body.question() })
	askAudience(s, api, route(http.MethodPost, "/api/audience/members", "members", "List an audience's ids", ""),
		func(in *body[AudienceOnDay]) app.AudienceQuestion { return in.Body.question(app.ListMembers) })
	askAudience(s, api, route(http.MethodPost, "/api/audience/verify", "verify-audiences", "Compare estimates with the truth", audience.Report{}),
		func(in *body[verifyRequest]) app.AudienceQuestion {
			b := in.Body
			return app.AudienceQuestion{
				Action: app.VerifyAudiences, Verification: app.Verification{Table: b.Table, Expected: b.Expected, Tolerance: b.Tolerance, Random: b.Random, Seed: b.Seed},
			}
		})
	askAudience(s, api, route(http.MethodGet, "/api/audience/list", "audiences", "List the saved audiences", []app.SavedAudience{}),
		func(*struct{}) app.AudienceQuestion { return app.AudienceQuestion{Action: app.ListAudiences} })
	askAudience(s, api, route(http.MethodPost, "/api/audience/save", "save-audience", "Save an audience", app.SavedAudience{}),
		func(in *body[saveRequest]) app.AudienceQuestion {
			b := in.Body
			return app.AudienceQuestion{Action: app.SaveAudience, Name: b.Name, Table: b.Table, Definition: b.Audience, Replace: b.Replace}
		})
	askAudience(s, api, route(http.MethodPost, "/api/audience/delete", "delete-audience", "Delete a saved audience", state.Audience{}),
		func(in *body[deleteRequest]) app.AudienceQuestion {
			return app.AudienceQuestion{Action: app.DeleteAudience, Name: in.Body.Name}
		})
}

func typeOf(members bool) string {
	if members {
		return csvType
	}
	return jsonType
}

func askAudience[I any](s *Server, api huma.API, op huma.Operation, question func(*I) app.AudienceQuestion) {
	register(api, op, func(ctx context.Context, in *I) (*encoded, error) {
		q := question(in)
		reply, err := s.node.Workers.Audience(ctx, scopeOf(ctx), q)
		return replyWith(ctx, typeOf(q.Action == app.ListMembers), reply, err)
	})
}

func (r AudienceOnDay) question(action app.AudienceAction) app.AudienceQuestion {
	return app.AudienceQuestion{Action: action, Table: r.Table, Definition: r.Audience, Options: audience.Options{AsOf: r.AsOf, Timezone: r.Timezone, Engine: r.Engine}}
}

func (r audienceRequest) question() app.AudienceQuestion {
	q := r.AudienceOnDay.question(app.SizeAudience)
	o := &q.Options
	o.Exact, o.NoCache, o.Budget = r.Exact, r.NoCache, time.Duration(r.BudgetMS)*time.Millisecond
	o.Nodes, o.Explain, o.By, o.Retention, o.History = r.Nodes, r.Explain, r.By, r.Retention, r.History
	if r.MaxError != nil {
		o.MaxError, o.Exact = *r.MaxError, r.Exact || *r.MaxError == 0
	}
	return q
}
