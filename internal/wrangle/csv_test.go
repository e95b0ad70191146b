package wrangle

import (
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func csvFile(content string) trial { return trial{name: "a.csv", content: content, roles: lookUp} }

func TestEveryDialectGivesTheSameRows(t *testing.T) {
	want := []map[string]string{{"name": "é, a", "price": "1234.5", "n": "1"}, {"name": "b\nc", "price": "2", "n": "2"}}
	const rows = "\"é, a\",1234.5,1\n\"b\nc\",2,2\n"
	const clean = "name,price,n\n" + rows
	for name, tr := range map[string]trial{
		"clean":          csvFile(clean),
		"windows":        csvFile(byteOrderMark + strings.ReplaceAll(clean, "\n", "\r\n")),
		"utf-16":         csvFile("\xff\xfe" + utf16LE(clean)),
		"title":          csvFile("Sales report,,\n,,\n" + clean),
		"export details": csvFile("Exported by,Ann\nRows,2\n\n" + clean),
		"empty rows":     csvFile("name,price,n,\n\n  \n" + rows + ",,\n"),
		"joined":         csvFile("name,price,n\n\"é, a\",1234.5,1\nname,price,n\n\"b\nc\",2,2"),
		"spaces":         csvFile("Name , Price, N\n\"é, a\", 1234.5 , 1\n\"b\nc\", 2, 2\n"),
		"tabs":           csvFile("name\tprice\tn\né, a\t1,234.5\t1\n\"b\nc\"\t2\t2\n"),
		"semicolons":     csvFile("sep=;\nname;price;n\né, a;1.234,5;1\n\"b\nc\";2;2\n"),
		"pipes":          csvFile("name|price|n\né, a|1\u00a0234,5|1\n\"b\nc\"|2|2\n"),
		"no header":      {name: "a.csv", content: rows, roles: lookUp, reading: Reading{Columns: []string{"name", "price", "n"}}},
		"latin-1":        {name: "a.csv", content: strings.ReplaceAll(clean, "é", "\xe9"), roles: lookUp, reading: Reading{Encoding: "latin1"}},
	} {
		out := tr.must(t)
		require.Equal(t, want, out.rows, name)
		require.Empty(t, out.rejects, name)
	}
}

func TestUnclearCSVNamesTheCause(t *testing.T) {
	for content, cause := range map[string]string{
		"a,1\nb,2\n":                "--columns",
		"name,n\n\xe9,1\n":          "line 2 is not valid UTF-8: if the file has another encoding, name it with --encoding",
		utf16LE("name,n\na,1\n"):    "--encoding utf-16le",
		"a;b\nx;1,234\ny;7\n":       "--decimal",
		"a;b\nx;1.234\ny;12\n":      "--decimal",
		"a;b;c\n1,5;2.5;1.234\n":    "--decimal",
		"PK\x03\x04[Content_Types]": "Excel",
	} {
		_, err := csvFile(content).run(t)
		require.ErrorContains(t, err, cause, content)
	}
}

func TestHeaders(t *testing.T) {
	require.Equal(t, []map[string]string{{"column_1": "0", "a": "x", "a_2": "y"}}, csvFile(",a,a\n0,x,y\n").must(t).rows)
	require.Equal(t, []string{"1", "2"}, csvFile("id\n1\n2\n").must(t).column("id"))
	require.Equal(t, []string{"Norway", "Namibia"}, csvFile("code,name\nNO,Norway\nNA,Namibia\n").must(t).column("name"))
	years := csvFile("country,2023,2024\nNO,1,2\n")
	years.reading.Header = 1
	require.Equal(t, []string{"2"}, years.must(t).column("2024"))
}

func TestOtherProgramsHabits(t *testing.T) {
	for name, content := range map[string]string{
		"Spark":    "ts,s\n2024-01-01,\"a \\\"b\\\"\"\n",
		"R":        "\"ts\"\t\"s\"\n\"1\"\t2024-01-01\t\"a \\\"b\\\"\"\n",
		"title":    "Report,Daily\nts,s\n2024-01-01,a \"b\"\n2024-01-01,x\n",
		"comments": "# made by x, 2024\n# more, words\nts,s\n2024-01-01,\"a \"\"b\"\"\"\n",
		"joined":   byteOrderMark + "ts,s\n" + byteOrderMark + "ts,s\n2024-01-01,\"a \"\"b\"\"\"\n",
	} {
		out := trial{name: "a.csv", content: content}.must(t)
		require.Equal(t, `a "b"`, out.column("s")[0], name)
		require.Empty(t, out.rejects, name)
	}
	require.Equal(t, map[string]string{"price": "1.125", "tags": "1.2"}, csvFile("price,tags\n1.125,\"1,2\"\n").must(t).rows[0])
}

func TestBrokenRowsAreRejectedAlone(t *testing.T) {
	out := csvFile("s,n\n5\" disk,1\n\"open,2\n\" kept \",3\nshort\na,4,long\n\"b\",5\n\"end,6\nc,7\n").must(t)
	require.Equal(t, []string{`5" disk`, " kept ", "b", "c"}, out.column("s"))
	var lines []string
	for _, reject := range out.rejects {
		lines = append(lines, reject["line"]+" "+reject["raw"])
	}
	require.Equal(t, []string{`3 "open,2`, "5 short", "6 a,4,long", `8 "end,6`}, lines)
}

func TestAStrayQuoteAmongTabsSwallowsNoRow(t *testing.T) {
	for _, texts := range [][]string{
		{`"open`, "between", `5 inch"`, "last"},
		{"first", `"never closed`, "last"},
		{`"Hello" she said`, "last"},
	} {
		for _, layout := range []string{"%s\t1\n", "1\t%s\r\n"} {
			lines := []string{strings.Replace(fmt.Sprintf(layout, "s"), "1", "n", 1)}
			for _, text := range texts {
				lines = append(lines, fmt.Sprintf(layout, text))
			}
			content := strings.Join(lines, "")
			out := csvFile(content).must(t)
			require.Equal(t, texts, out.column("s"), content)
			require.Empty(t, out.rejects, content)
		}
	}
}

func TestChunksNeverCutARecord(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var file strings.Builder
	file.WriteString("n,s\n")
	writer := csv.NewWriter(&file)
	var want []string
	for file.Len() < 4*chunkBytes {
		parts := []string{"x"}
		for range random.IntN(40) {
			parts = append(parts, []string{"\n", `"`, ",", "7,7\n", "abcdefgh", `","`}[random.IntN(6)])
		}
		text := strings.Join(parts, "")
		want = append(want, text)
		require.NoError(t, writer.Write([]string{fmt.Sprint(len(want)), text}))
		if writer.Flush(); random.IntN(50) == 0 {
			want = append(want, `5" disk`)
			file.WriteString("0,5\" disk\n")
		}
	}
	out := csvFile(file.String()).must(t)
	require.Empty(t, out.rejects)
	require.Equal(t, want, out.column("s"))
}
