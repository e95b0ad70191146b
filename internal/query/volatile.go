package query

import (
	"slices"
	"strings"

	"tarn/internal/engine/ast"
)

// volatileNames are the functions that may give another value for the same arguments, and the macros that call them.
// DuckDB's catalog takes longer to read than most queries, so a test holds this list against it. The catalog is wrong
// about those of the first line.
var volatileNames = strings.Fields(`age current_localtime current_localtimestamp reservoir_quantile json_serialize_plan getenv
	now today ago current_date get_current_time get_current_timestamp transaction_timestamp pg_conf_load_time pg_postmaster_start_time
	random gen_random_uuid uuid uuidv4 uuidv7 setseed nextval currval setval sleep_ms pg_sleep error write_log stats vector_type __internal_relay
	txid_current current_transaction_id current_connection_id current_query current_query_id
	current_catalog current_database current_schema current_schemas in_search_path current_setting getvariable`)

// volatileWords are parsed as columns, and call such a function where no column has their name.
var volatileWords = strings.Fields("current_date current_time current_timestamp localtime localtimestamp current_catalog current_schema")

// repeatable reports whether the query's result depends on nothing but its text, its zone, its tables and its audiences.
func (p *plan) repeatable() bool {
	if p.listsTables {
		return false
	}
	for n := range ast.All(p.parsed.Root) {
		if n.Info().Sampled || readsFile(n) || isVolatile(n) {
			return false
		}
	}
	return true
}

func holdsVolatile(expression ast.Node) bool {
	for n := range ast.All(expression) {
		if isVolatile(n) {
			return true
		}
	}
	return false
}

var steadyTableFunctions = strings.Fields("range generate_series unnest repeat repeat_row json_each json_tree " + audienceFunction)

func isVolatile(n ast.Node) bool {
	switch n := n.(type) {
	case *ast.TableFunction:
		return !slices.Contains(steadyTableFunctions, n.Name)
	case *ast.Column:
		return slices.Contains(volatileWords, ast.Fold(n.Path[0]))
	case *ast.Call:
		if receiver, _, _ := strings.Cut(n.Name, "."); slices.Contains(volatileWords, receiver) {
			return true
		}
	case *ast.Constant: // as in list_aggregate(x, 'reservoir_quantile', 0.5)
		return ast.Fold(n.Text) == "reservoir_quantile"
	}
	return slices.Contains(volatileNames, ast.FunctionName(n))
}
