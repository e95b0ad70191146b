package doctor

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tarn/internal/source"
)

var today = time.Date(2024, 11, 20, 12, 0, 0, 0, time.UTC)

func uncovered(c *Catalog, folders ...string) ([]Finding, error) {
	d := &dataset{FolderRequest: FolderRequest{Catalog: c, Now: today}, report: &Report{}, root: "/copy/"}
	for _, path := range folders {
		d.files = append(d.files, &file{File: source.File{Path: d.root + path + "/rows.json", Size: 1000}})
	}
	d.sortIntoFolders()
	err := d.checkCoverage()
	return d.report.Findings, err
}

func table(keys string, properties ...string) string {
	var pairs []string
	for _, property := range append(properties, "enabled=true") {
		name, value, _ := strings.Cut(property, "=")
		pairs = append(pairs, fmt.Sprintf(`"%s" = '%s'`, strings.Replace("projection."+name, "projection.template", "storage.location.template", 1), value))
	}
	return "-- it's a comment\nCREATE EXTERNAL TABLE IF NOT EXISTS db.`the logs` (a struct<location:string,b:int> COMMENT 'a, b)', c decimal(9,2))\n" +
		"/* ; */ PARTITIONED BY (" + keys + ") ROW FORMAT SERDE 'x' WITH SERDEPROPERTIES ('paths'='a')\n" +
		"LOCATION 's3://b/logs' TBLPROPERTIES (" + strings.Join(pairs, ",") + ");\n"
}

const listedTable = "CREATE EXTERNAL TABLE t (a int) PARTITIONED BY (dt string) LOCATION 's3://b/logs/';"

var coverageCases = []struct {
	ddl      string
	folders  []string
	evidence []string
}{
	{table("dt string", "dt.type=date", "dt.format=yyyy-MM-dd", "dt.range=2024-01-01,NOW"), []string{"dt=2024-01-01", "dt=2024-11-20/more"}, nil},
	{table("dt string", "dt.type=date", "dt.format=yyyy-MM-dd", "dt.range=2024-01-01,NOW"), []string{"logs/dt=2024-11-21", "other"}, []string{"leaves out 2024-11-21"}},
	{table("dt string", "dt.type=DATE", "dt.format=yyyy-MM-dd", "dt.range=2024-01-01,2024-12-31"), []string{"dt=2024-11-20"}, []string{"ends with 2024-12-31"}},
	{table("dt string", "dt.type=date", "dt.format=yyyy-MM-dd", "dt.range=2024-01-01,2034-12-31"), []string{"dt=2023-12-31"}, []string{"leaves out 2023-12-31"}},
	{
		table("`Region` string, dt string", "Region.type=enum", "Region.values=eu,us", "dt.type=date", "dt.format=yyyy/MM/dd/HH", "dt.range=NOW - 1 MONTH,NOW",
			"dt.interval=1", "dt.interval.unit=HOURS", "template=s3://b/logs/${Region}/x/${dt}"),
		[]string{"eu/x/2024/11/01/00", "it's/x/2024/11/01/00", "us/x/2024/10/19/23"}, []string{"leaves out it's", "leaves out 2024/10/19/23"},
	},
	{
		table("year int, month int, app string", "year.type=integer", "year.range=2020,2024", "month.type=integer", "month.range=1,11", "month.digits=2", "app.type=injected"),
		[]string{"year=2024/month=01/app=", "year=2023/month=12/app=x"}, []string{"ends with 2024", "leaves out 12"},
	},
	{listedTable + "ALTER TABLE t ADD PARTITION (dt='a') PARTITION (dt='b') LOCATION 's3a://b/logs/2024/01/02'",
		[]string{"dt=a", "dt=a%2Fb", "2024/01/02", "2024/01/03"}, []string{"lists 2 partitions, and none of them has 2 folders"}},
}

func TestUncoveredFoldersAndTheirFixes(t *testing.T) {
	for _, c := range coverageCases {
		catalog, err := ParseDDL(c.ddl)
		require.NoError(t, err)
		findings, err := uncovered(catalog, c.folders...)
		require.NoError(t, err)
		require.Len(t, findings, len(c.evidence), c.ddl)
		for i, f := range findings {
			assert.Contains(t, f.Evidence, c.evidence[i])
			assert.True(t, f.InAthena)
			c.ddl += ";" + f.Fix
		}
		catalog, err = ParseDDL(c.ddl)
		require.NoError(t, err)
		findings, err = uncovered(catalog, c.folders...)
		require.NoError(t, err)
		assert.Empty(t, findings)
	}
}

func TestFoldersThatNoRangeCanSpell(t *testing.T) {
	catalog, err := ParseDDL(table("month int", "month.type=integer", "month.range=1,12", "month.digits=2"))
	require.NoError(t, err)
	findings, err := uncovered(catalog, "month=01", "month=2", "stray")
	require.NoError(t, err)
	require.Len(t, findings, 1)
	assert.Contains(t, findings[0].Evidence, "2 folders")
	assert.Contains(t, findings[0].Fix, "tarn table export")
}

func FuzzDDL(f *testing.F) {
	for _, c := range coverageCases {
		f.Add(c.ddl, c.folders[0])
	}
	f.Fuzz(func(t *testing.T, ddl, folder string) {
		catalog, err := ParseDDL(ddl)
		if err != nil {
			return
		}
		findings, _ := uncovered(catalog, folder)
		for _, finding := range findings {
			if finding.InAthena {
				_, err := ParseDDL(listedTable + finding.Fix)
				require.NoError(t, err, finding.Fix)
			}
		}
	})
}

func TestGlueIsReadToItsLastPage(t *testing.T) {
	const listed, pageSize = 25, 10
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Name, NextToken string }
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&request))
		switch {
		case r.Header.Get("X-Amz-Target") == "AWSGlue.GetPartitions":
			first, _ := strconv.Atoi(request.NextToken)
			var partitions []string
			for i := first; i < min(first+pageSize, listed); i++ {
				partitions = append(partitions, fmt.Sprintf(`{"Values":["%d"],"StorageDescriptor":{"Location":"s3://b/logs/n=%[1]d"}}`, i))
			}
			next := ""
			if first+pageSize < listed {
				next = fmt.Sprintf(`,"NextToken":"%d"`, first+pageSize)
			}
			fmt.Fprintf(w, `{"Partitions":[%s]%s}`, strings.Join(partitions, ","), next)
		case request.Name == "logs":
			fmt.Fprint(w, `{"Table":{"Name":"logs","PartitionKeys":[{"Name":"n"}],"StorageDescriptor":{"Location":"s3://b/logs"}}}`)
		default:
			http.Error(w, `{"__type":"EntityNotFoundException","Message":"no such table"}`, http.StatusBadRequest)
		}
	}))
	defer server.Close()
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": server.URL, "AWS_ENDPOINT_URL_GLUE": server.URL, "AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_PROFILE": "",
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv(name, value)
	}
	_, err := ReadGlue(t.Context(), "db.other")
	require.ErrorContains(t, err, "no such table")
	catalog, err := ReadGlue(t.Context(), "db.logs")
	require.NoError(t, err)
	var folders []string
	for i := range 2 * listed {
		folders = append(folders, fmt.Sprint("n=", i))
	}
	for n, fix := range map[int]string{
		listed: "", listed + 1: "ALTER TABLE `db`.`logs` ADD IF NOT EXISTS PARTITION (`n` = '25') LOCATION 's3://b/logs/n=25/';", 2 * listed: "MSCK REPAIR TABLE `db`.`logs`;",
	} {
		findings, err := uncovered(catalog, folders[:n]...)
		require.NoError(t, err)
		assert.Equal(t, fix, append(findings, Finding{})[0].Fix)
	}
}

func FuzzContent(f *testing.F) {
	for _, content := range []string{`{"Records":[{"eventTime":"2024-04-01T10:00:00Z","a":{"b":[]}}]}`, `[1,{"ts":1e9}]`, "time,a\n01/02/2024 10:00,1\n", "PAR1\x04\x00\x00\x00PAR1"} {
		f.Add([]byte(content))
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, content []byte) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "rows"), content, 0o600))
		_, err := Folder(t.Context(), FolderRequest{Path: dir})
		require.NoError(t, err)
	})
}
