package server

import (
	"context"
	"encoding/json"
	"time"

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

func (s *Server) addAudiences(a api) {
	askAudience(s, a, operation{"POST /api/audience", anyReader, "audience", "Size an audience"}, audience.Result{},
		func(in *body[audienceRequest]) app.AudienceQuestion { return in.Body.question() })
	askAudience(s, a, operation{"POST /api/audience/members", anyReader, "members", "List an audience's ids"}, "",
		func(in *body[AudienceOnDay]) app.AudienceQuestion { return in.Body.question(app.ListMembers) })
	askAudience(s, a, operation{"POST /api/audience/verify", admin, "verify-audiences", "Compare estimates with the truth"}, audience.Report{},
		func(in *body[verifyRequest]) app.AudienceQuestion {
			b := in.Body
			return app.AudienceQuestion{
				Action: app.VerifyAudiences, Verification: app.Verification{Table: b.Table, Expected: b.Expected, Tolerance: b.Tolerance, Random: b.Random, Seed: b.Seed},
			}
		})
	askAudience(s, a, operation{"GET /api/audience/list", anyReader, "audiences", "List the saved audiences"}, []app.SavedAudience{},
		func(*struct{}) app.AudienceQuestion { return app.AudienceQuestion{Action: app.ListAudiences} })
	askAudience(s, a, operation{"POST /api/audience/save", admin, "save-audience", "Save an audience"}, app.SavedAudience{},
		func(in *body[saveRequest]) app.AudienceQuestion {
			b := in.Body
			return app.AudienceQuestion{Action: app.SaveAudience, Name: b.Name, Table: b.Table, Definition: b.Audience, Replace: b.Replace}
		})
	askAudience(s, a, operation{"POST /api/audience/delete", admin, "delete-audience", "Delete a saved audience"}, state.Audience{},
		func(in *body[named]) app.AudienceQuestion {
			return app.AudienceQuestion{Action: app.DeleteAudience, Name: in.Body.Name}
		})
}

// askAudience answers in CSV if the example is a text.
func askAudience[I any](s *Server, a api, op operation, example any, question func(*I) app.AudienceQuestion) {
	contentType := jsonType
	if _, isText := example.(string); isText {
		contentType = csvType
	}
	registerReply(a, op, contentType, example, func(ctx context.Context, in *I) (*app.Reply, string, error) {
		reply, err := s.node.Workers.Audience(ctx, scopeOf(ctx), question(in))
		return reply, contentType, err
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
