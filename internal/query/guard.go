package query

import (
	"fmt"
	"slices"
	"strings"

	"tarn/internal/engine/ast"
)

// What a query may be made of. These are lists of the allowed, since DuckDB takes COPY and DELETE in a CTE, and has
// table functions that write files or run other SQL.
var (
	readingQueries = []string{"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE"}
	// pureFunctions see nothing but their arguments, or DuckDB's own lists.
	pureFunctions = strings.Fields(`range generate_series unnest repeat repeat_row json_each json_tree
		duckdb_functions duckdb_keywords duckdb_types pg_timezone_names pragma_version`)
	// fileFunctions read the machine's files, as does a quoted path in FROM.
	fileFunctions = strings.Fields(`read_csv read_csv_auto read_json read_json_auto read_ndjson read_ndjson_auto
		read_parquet parquet_scan parquet_metadata parquet_schema read_text read_blob glob`)
)

// guard refuses a query that could write, at any depth. It lets a query read what its user can, so SQL from
// strangers must also pass Scope.guard.
func guard(root ast.Node) error {
	for n := range ast.All(root) {
		if info := n.Info(); info.Category == ast.Query && !slices.Contains(readingQueries, info.Type) {
			verb, _, _ := strings.Cut(info.Type, "_")
			return fmt.Errorf("%w, and this one holds a %s statement", ast.ErrNotSelect, verb)
		}
		if f, ok := n.(*ast.TableFunction); ok {
			if allowed := slices.Concat(pureFunctions, fileFunctions, []string{audienceFunction}); !slices.Contains(allowed, f.Name) {
				return fmt.Errorf("the table function %q is not available: use one of %s", f.Name, strings.Join(allowed, ", "))
			}
		}
	}
	return nil
}
