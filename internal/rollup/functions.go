package rollup

import (
	"slices"
	"strings"

	"tarn/internal/engine/ast"
)

// DuckDB's catalog takes longer to read than a rollup, so a test holds these lists against it.
var (
	// aggregateNames include the macros that call an aggregate.
	aggregateNames = strings.Fields(`any_value approx_count_distinct approx_quantile approx_top_k arbitrary arg_max arg_max_null
		arg_max_nulls_last arg_min arg_min_null arg_min_nulls_last argmax argmin array_agg avg bit_and bit_or bit_xor bitstring_agg
		bool_and bool_or combine_aggr corr count count_if count_star countif covar_pop covar_samp decimal_average entropy favg first
		fsum group_concat histogram histogram_exact kahan_sum kurtosis kurtosis_pop last list listagg lttb mad max max_by mean median
		min min_by mode product quantile quantile_cont quantile_disc regr_avgx regr_avgy regr_count regr_intercept regr_r2 regr_slope
		regr_sxx regr_sxy regr_syy reservoir_quantile sem skewness stddev stddev_pop stddev_samp string_agg sum sum_no_overflow
		sumkahan var_pop var_samp variance variant_group_object
		geomean geometric_mean wavg weighted_avg json_group_array json_group_object json_group_structure variant_group_array`)
	// perRowNames may give each row another value, or tell how the query runs.
	perRowNames = strings.Fields(`random gen_random_uuid uuid uuidv4 uuidv7 setseed nextval currval setval sleep_ms pg_sleep error
		write_log stats vector_type current_connection_id current_transaction_id current_query current_query_id`)
)

// rowMakers turn one row into several, or one output into several columns.
var rowMakers = []string{"unnest", "unlist", "generate_subscripts", "regexp_split_to_table"}

// repeatBlind are the aggregates that a row's weight does not matter to.
var repeatBlind = []string{"approx_count_distinct", "bool_and", "bool_or", "bit_and", "bit_or"}

func isAggregate(n ast.Node) bool {
	call, ok := n.(*ast.Call)
	return ok && slices.Contains(aggregateNames, call.Name)
}

// doubtOf says why no part of a query may be rewritten, or is empty.
func doubtOf(root ast.Node) string {
	for n := range ast.All(root) {
		if name := ast.FunctionName(n); slices.Contains(perRowNames, name) {
			return "the query calls " + name
		}
		if cast, ok := n.(*ast.Cast); ok && slices.Contains([]string{"float", "float4", "real"}, cast.To) {
			return "the query has single-precision numbers, which would round a weight"
		}
		if slices.ContainsFunc(n.Info().Words, func(word string) bool { return strings.HasPrefix(ast.Fold(word), "unnamed_subquery") }) {
			return "the query calls a subquery by a name that DuckDB made up"
		}
		if slices.ContainsFunc(n.Info().Words, func(word string) bool { return strings.Contains(ast.Fold(word), ownPrefix) }) {
			return "the query has the text " + ownPrefix + ", which a rewrite keeps for its own names"
		}
	}
	return ""
}
