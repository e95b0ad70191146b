package doctor

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tarn/internal/storage"
	"tarn/internal/testenv"
)

// badLake has 112 tiny files, by account, region and day of arrival.
func badLake(write func(name, content string)) {
	for i := range 112 {
		account, region, day := 111111111111*(1+i%2), []string{"eu-west-1", "us-east-1"}[i/2%2], 2+i/4%4
		at, status := fmt.Sprintf(`"2024-04-%02dT10:00:00Z"`, day), "200"
		switch i {
		case 0:
			at = `"2024-04-01T23:59:00Z"`
		case 1:
			at = "1712052000000"
		case 2:
			status = `"ok"`
		}
		write(fmt.Sprintf("raw/%d/%s/2024/04/%02d/%d.json", account, region, day, i), fmt.Sprintf(`{"eventTime":%s,"n":%d,"status":%s}`, at, i, status))
	}
}

var badLakeKinds = []string{"path_order", "small_files", "wrong_partition", "mixed_timestamps", "type_conflicts"}

func TestLoadAndExportRestructureABadLake(t *testing.T) {
	t.Parallel()
	c := newClinic(t)
	badLake(func(name, content string) { c.write(name, "%s", content) })
	c.finds("raw", badLakeKinds...)
	assert.NoDirExists(t, filepath.Join(c.dir, "tarn-data"))

	evidence := c.cures("raw", "raw-tidy --ddl raw-tidy/_tarn/athena.sql", badLakeKinds...)
	for _, want := range []string{"buried under account and region", "112 of 112 files", "has 1 row of 2024-04-01", "epoch milliseconds in 1 file", "text in 1 file"} {
		assert.Contains(t, evidence, want)
	}
	assert.Equal(t, "112,6216,2,2,5,1,0", c.answer(`SELECT count(*), sum(n), count(DISTINCT account), count(DISTINCT region), count(DISTINCT filename),
		count(*) FILTER (status = 'ok'), count(*) FILTER (date <> eventtime::DATE) FROM read_parquet('raw-tidy/**/*.parquet', filename = true)`))
}

func TestS3(t *testing.T) {
	endpoint := testenv.MinIO(t)
	settings, err := storage.AWSSettings(t.Context())
	require.NoError(t, err)
	client := s3.NewFromConfig(settings, func(o *s3.Options) { o.UsePathStyle, o.BaseEndpoint = true, &endpoint })
	_, err = client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: new("logs")})
	require.NoError(t, err)
	badLake(func(name, content string) {
		_, err := client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: new("logs"), Key: &name, Body: strings.NewReader(content)})
		require.NoError(t, err)
	})
	c := newClinic(t)
	c.cures("s3://logs/raw", "s3://logs/raw-tidy/", badLakeKinds...)
	c.finds("s3://logs/raw-tidy/ --timezone Pacific/Kiritimati", "wrong_partition")
}

func TestParquetThatOthersWrote(t *testing.T) {
	t.Parallel()
	c := newClinic(t)
	for i, columns := range []string{"TIMESTAMP '2024-04-01 10:00' AS ts, 1 AS price", "TIMESTAMP '2024-04-01 10:00' AS ts, 2.5::DOUBLE AS price", "1712138400 AS ts, 3 AS price"} {
		name := fmt.Sprintf("raw/year=2024/month=4/day=%d/part-0.parquet", i+1)
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(c.dir, name)), 0o755))
		c.run(fmt.Sprintf(`tarn sql "SELECT %s" --output %s`, columns, name))
	}
	c.write("raw/year=2024/month=4/day=1/_SUCCESS", "")
	assert.Contains(t, c.cures("raw", "raw-tidy", "wrong_partition", "mixed_timestamps", "type_conflicts"), "price is a float in 1 file")
	assert.Equal(t, "6.5", c.answer("SELECT sum(price) FROM 'raw-tidy/*/*.parquet'"))
}

func TestSkewedCSV(t *testing.T) {
	t.Parallel()
	c := newClinic(t)
	for bucket, rows := range []int{500, 5, 6, 4} {
		c.write(fmt.Sprintf("raw/dt=20240401/bucket=%d/rows.csv", bucket), "time;bid\n%s", strings.Repeat("2024-04-01 10:00:00;0.0\n", rows))
	}
	assert.Contains(t, c.cures("raw", "raw-tidy", "skew"), "bucket=0 has 97% of the bytes")
}

func TestHealthyFolders(t *testing.T) {
	t.Parallel()
	c := newClinic(t)
	for day := 1; day <= 28; day++ {
		// Three tables side by side, one of them filed by local days.
		c.write(fmt.Sprintf("lake/clicks/2024/02/%02d/a.json", day), `{"ts":"2024-02-%02dT23:30:00-05:00","id":1,"x":1.5,"y":null}`, day)
		c.write(fmt.Sprintf("lake/orders/date=2024-02-%02d/a.csv", day), "time,id,zip\n2024-02-%02d 10:00,a,%s\n2024-02-%02[1]d 11:00,b,1234\n", day, []string{"N1", "7"}[day%2])
		c.write(fmt.Sprintf("lake/views/month=2024-02/part=%d/a.json", day/10), `[{"at":"2024-02-%02dT01:00:00Z","page":"a"}]`, day)
	}
	c.finds("lake")

	var rows strings.Builder
	for i := range 3000 { // an app with most of the rows, 5 days of 30 tiny files, and a zone
		fmt.Fprintf(&rows, `{"time":%d,"app_id":"a/%d"}`+"\n", 1712016000+i*140, i%30*(i%7/6))
	}
	c.write("rows.json", "%s", rows.String())
	c.run("tarn load t rows.json --timezone Asia/Tokyo && tarn table export t out && tarn table export t plain --layout plain")
	c.finds("out --ddl out/_tarn/athena.sql")
	c.finds("plain --ddl plain/_tarn/athena.sql")
	c.finds("")
	c.finds("./tarn-data")
}

func TestBadTargets(t *testing.T) {
	t.Parallel()
	c := newClinic(t)
	c.write("raw/a.json", `{"time":"2024-04-01T10:00:00Z"}`)
	c.write("raw/\x1b[2J.parquet", "PAR1 and no more")
	c.write("bad.sql", "CREATE EXTERNAL TABLE t (a int)\nLOCATION 's3://b")
	for args, want := range map[string]string{
		"nothing": `unknown table "nothing"`, "./nothing": "no such file", "raw/a.json": "is no folder", "raw --time tim": `did you mean "time"`,
		"raw --ddl bad.sql": "bad.sql: line 2: the quote ' is not closed", "raw --glue events": "write DATABASE.TABLE",
	} {
		_, stderr, status := c.try("tarn doctor " + args)
		assert.Equal(t, 1, status, args)
		assert.Contains(t, stderr, want)
	}
	_, stderr, status := c.try("tarn doctor raw")
	assert.Zero(t, status)
	assert.Contains(t, stderr, "could not read 1 file")
	assert.NotContains(t, stderr, "\x1b")
}
