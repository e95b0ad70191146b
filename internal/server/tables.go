package server

import (
	"context"

	"tarn/internal/app"
	"tarn/internal/doctor"
	"tarn/internal/lake"
	"tarn/internal/layout"
	"tarn/internal/profile"
)

type tablesRequest struct {
	All bool `query:"all" doc:"Also list the tables that Tarn derives, such as sketches."`
}

type tableRequest struct {
	Table string `path:"table"`
}

type profileRequest struct {
	Table   string   `path:"table"`
	Columns []string `query:"columns" doc:"Only these columns, with commas between them."`
}

type adviceRequest struct {
	Table     string `path:"table"`
	DailyRows int64  `query:"daily_rows" minimum:"0" maximum:"1e15" doc:"Plan for so many rows a day. The default is the table's own volume."`
}

type doctorRequest struct {
	Table string `query:"table" doc:"The default is every table that the key may read. Folders are examined only from the command line."`
}

type tryRequest struct {
	Table string `path:"table"`
	Body  struct {
		Partitions []string `json:"partitions,omitempty" doc:"Each is a list with commas, such as day,bucket(16,id)."`
		Sorts      []string `json:"sorts,omitempty" doc:"Each is an order to try with each partitioning, such as app,timestamp."`
		Queries    []string `json:"queries,omitempty" doc:"To replay in place of the logged ones."`
		Timezone   string   `json:"timezone,omitempty" doc:"The zone of those queries. The default is UTC."`
		Rows       int64    `json:"rows,omitempty" minimum:"1" default:"2000000" doc:"About how many of the latest rows to copy, in whole days."`
	}
}

// Sizes and values are those of all apps, so an app's key gets none of these.
func (s *Server) addTables(a api) {
	register(a, operation{"GET /api/tables", allApps, "tables", "List the tables"},
		func(ctx context.Context, in *tablesRequest) ([]app.TableSummary, error) {
			return s.node.TablesIn(ctx, scopeOf(ctx), in.All)
		})
	register(a, operation{"GET /api/tables/{table}", allApps, "table", "Describe a table"},
		func(ctx context.Context, in *tableRequest) (app.TableDetails, error) {
			return s.node.TableIn(ctx, scopeOf(ctx), in.Table)
		})
	register(a, operation{"GET /api/tables/{table}/history", allApps, "history", "List a table's commits, newest first"},
		func(ctx context.Context, in *tableRequest) ([]lake.Snapshot, error) {
			return s.node.HistoryIn(ctx, scopeOf(ctx), in.Table)
		})
	register(a, operation{"GET /api/tables/{table}/profile", allApps, "profile", "Measure a table's columns"},
		func(ctx context.Context, in *profileRequest) (*profile.Profile, error) {
			return s.node.Profile(ctx, new(scopeOf(ctx)), in.Table, in.Columns)
		})
	register(a, operation{"GET /api/tables/{table}/advise", allApps, "advise", "Advise a layout for a table"},
		func(ctx context.Context, in *adviceRequest) (*profile.Advice, error) {
			return s.node.Advise(ctx, new(scopeOf(ctx)), in.Table, in.DailyRows)
		})
	register(a, operation{"POST /api/tables/{table}/try", admin, "try", "Compare layouts on a slice of a table"},
		func(ctx context.Context, in *tryRequest) (*layout.Tried, error) {
			b := in.Body
			return orInvalid(s.node.TryLayouts(ctx, layout.TryRequest{
				Table: in.Table, Partitions: b.Partitions, Sorts: b.Sorts, Queries: b.Queries, Timezone: b.Timezone, Rows: b.Rows,
				Scope: new(scopeOf(ctx)), Report: func(string) {},
			}))
		})
	register(a, operation{"GET /api/doctor", allApps, "doctor", "Find problems in the tables' layouts"},
		func(ctx context.Context, in *doctorRequest) (*doctor.Report, error) {
			return s.node.Doctor(ctx, new(scopeOf(ctx)), in.Table, doctor.Shell{})
		})
}
