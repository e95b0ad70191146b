package trinosql

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func read(t *testing.T, text string) *Select {
	t.Helper()
	s, err := Read(text)
	require.NoError(t, err, text)
	return s
}

func TestOnlyOneSelectIsRead(t *testing.T) {
	for text, want := range map[string]string{
		" -- nothing\n;": "empty", "DELETE FROM t": "only a SELECT", "/**/ CALL p()": "only a SELECT", "SELECT 1; SELECT 2": "several",
		"SELECT 1) x, (SELECT 2": "closes nothing", "SELECT (1]": "closes nothing", "SELECT (1": "not closed", "SELECT\n'a''": "line 2: a quote",
		"SELECT 1 /*/": "comment is not closed", "SELECT `a`": "outside quotes", "SELECT 1a.b": "neither", "SELECT $1": "parameter", "SELECT '\x00'": "NUL",
	} {
		_, err := Read(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestTablesAreFound(t *testing.T) {
	for text, want := range map[string]string{
		`SELECT a, b FROM "T" x, u JOIN (v CROSS JOIN w) ON x.a IN (p, q) WHERE c IN (SELECT 1 FROM y) ORDER BY a, b`: "t u v w y",
		"SELECT extract(day FROM a), b IS DISTINCT FROM c, d FROM t JOIN u ON a IS NOT DISTINCT FROM b, v":            "t u v",
		"SELECT 'FROM a' /* FROM b */ FROM UNNEST(ARRAY[c, d]) x (e), (VALUES f, g), LATERAL (SELECT 1 FROM t)":       "t",
		"WITH a AS (FROM1), b (x) AS (SELECT * FROM a, t) SELECT * FROM b UNION TABLE u":                              "t u",
		"WITH t AS (SELECT * FROM t) SELECT * FROM t":                                                                 "t",
		"WITH RECURSIVE t (n) AS (VALUES 1 UNION ALL SELECT n FROM t) SELECT * FROM t":                                "",
	} {
		s := read(t, text)
		assert.Equal(t, want, strings.Join(s.Tables, " "), text)
		assert.Empty(t, s.Beyond, text)
	}
	assert.Equal(t, "the name a.b", read(t, "SELECT 1 FROM t, a . b").Beyond)
	assert.Equal(t, "a table function", read(t, "SELECT 1 FROM TABLE(f())").Beyond)
}

func TestSubqueryKeepsLinesAndOrder(t *testing.T) {
	for text, want := range map[string]string{
		"SELECT a.b.c, 'x.y', 1.5 /* \n */ FROM t -- z\n;": "(SELECT (a).b.c, 'x.y', 1.5 \n FROM t)",
		"SELECT grouping(a.b, c.d), e.f":                   "(SELECT grouping(a.b, c.d), (e).f)",
		"SELECT limit FROM t ORDER BY limit":               "(SELECT limit FROM t ORDER BY limit OFFSET 0)",
		"SELECT 1 ORDER BY 1 LIMIT 2":                      "(SELECT 1 ORDER BY 1 LIMIT 2)",
		"SELECT rank() OVER (ORDER BY a)":                  "(SELECT rank() OVER (ORDER BY a))",
	} {
		assert.Equal(t, want, read(t, text).Subquery(true))
	}
}

func TestBoundsHoldForEveryRowThatIsRead(t *testing.T) {
	for text, want := range map[string]string{
		"FROM t WHERE a = 1 AND ts >= DATE '1' AND t.ts < now() - INTERVAL '1' DAY GROUP BY 1": `"ts" >= DATE '1'|"ts" < now() - INTERVAL '1' DAY`,
		"FROM (SELECT 1 FROM t x WHERE x.ts BETWEEN DATE '1' AND DATE '2') WHERE a OR b":       `"ts" BETWEEN DATE '1' AND DATE '2'`,
		"FROM t WHERE a OR b AND ts > DATE '1'":                                                "",
		"FROM t WHERE NOT ts > DATE '1'":                                                       "",
		"FROM t WHERE ts > day AND o.ts > DATE '1'":                                            "",
		"FROM t WHERE a BETWEEN 1 AND ts > DATE '1'":                                           "",
		"FROM t WHERE CASE WHEN a AND ts > DATE '1' AND b THEN c END":                          "",
		"FROM t WHERE ts > DATE '1' AND a IN (SELECT a FROM t)":                                "",
		"FROM t x (ts, a) WHERE ts > DATE '1'":                                                 "",
		"FROM t WHERE a UNION SELECT 1 FROM u WHERE b AND ts > DATE '1'":                       "",
	} {
		assert.Equal(t, want, strings.Join(read(t, "SELECT 1 "+text).Bounds("t", "ts"), "|"), text)
	}
}

func TestWordsAreNilIfAnyColumnMayBeRead(t *testing.T) {
	assert.Equal(t, []string{"a", "b", "count", "from", "select", "t"}, read(t, "SELECT count(*), a * b FROM t").Words())
	for _, text := range []string{"SELECT * FROM t", "SELECT a, t.* FROM t", "TABLE t", "SELECT a FROM t AS x (a, b)"} {
		assert.Nil(t, read(t, text).Words(), text)
	}
}

func TestFillAndStatementsPassOverTextsAndComments(t *testing.T) {
	filled, err := Fill("SELECT '$a', $a /* $b */;", map[string]string{"$a": "1"})
	require.NoError(t, err)
	assert.Equal(t, "SELECT '$a', 1", filled)
	_, err = Fill("SELECT $b", map[string]string{"$a": "1"})
	require.ErrorContains(t, err, "unknown parameter $b")

	whole, rest := Statements("SELECT ';' -- ;\n; ; SELECT `; SELECT ';")
	assert.Equal(t, []string{"SELECT ';' -- ;\n", " SELECT `"}, whole)
	assert.Equal(t, " SELECT ';", rest)
}

// A confined query stays inside its parentheses, and no name starts a qualified one outside GROUPING.
func FuzzConfinedQueryHasNoQualifiedName(f *testing.F) {
	for _, seed := range []string{`SELECT * FROM a.b, "c"/**/. d`, "SELECT 1.,a.b --\r, 1e1.x", "WITH t AS (TABLE t) SELECT 1 FROM t WHERE ts > 1 ORDER BY 1", "(TABLE(a.f()))"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		Statements(text)
		s, err := Read(text)
		if err != nil {
			return
		}
		s.Words()
		s.Bounds("t", "ts")
		ts, err := scanOne(s.Subquery(true))
		require.NoError(t, err)
		for i := 1; i < len(ts)-1; i++ {
			require.Positive(t, ts[i].depth)
			require.False(t, ts[i].is("table") && ts[i+1].is("(") && !s.Says("grouping"))
			require.False(t, ts[i].isName() && ts[i+1].is(".") && !ts[i-1].is(".") && !s.Says("grouping"))
		}
	})
}
