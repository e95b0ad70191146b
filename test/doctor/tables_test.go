package doctor

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func (c *clinic) loadAuctions(first, rows int) {
	var lines strings.Builder
	for i := first; i < first+rows; i++ {
		fmt.Fprintf(&lines, `{"time":%d,"id":"i%d","app":"a%d","country":"c%d","deal":%d,"bid":%d}`+"\n", 1711929600+i%4*86400+i, i, i%3, i%17, i*(i%10/9), i)
	}
	c.write(fmt.Sprint(first, ".json"), "%s", lines.String())
	c.run(fmt.Sprintf("tarn load t %d.json", first))
}

func TestSmallFilesAndMisfitsOfATable(t *testing.T) {
	t.Parallel()
	c := newClinic(t)
	c.write("t.yaml", "tables: {t: {derive: {cpm: deal * 1000}}}")
	for i := range 5 {
		c.loadAuctions(100*i, 100)
	}
	c.cures("", "", "small_files")

	c.write("odd.json", `{"time":"2024-04-01T00:00:00Z","bid":"high"}`+"\n"+`{"time":"2024-04-01T00:00:00Z","bid":[1]}`)
	c.run("tarn apply t.yaml && tarn load t odd.json")
	assert.Contains(t, c.cures("t", "t", "type_conflicts"), "bid (long) has 2 values")
	assert.Equal(t, "502,500", c.answer("SELECT count(bid), count(cpm) FROM t"))
}

func TestLayoutsOfATable(t *testing.T) {
	t.Parallel()
	c := newClinic(t)
	c.loadAuctions(0, 2000)
	c.run("tarn table alter t --partition 'day,bucket(2, deal)' --force && tarn table compact t")
	assert.Contains(t, c.cures("t", "t", "skew"), "90% of the rows have the deal 0")

	c.run("tarn table alter t --partition day,country --force && tarn table compact t")
	assert.Contains(t, c.cures("t", "t", "small_files"), "[day, country] makes 68 files")

	for i := range 5 {
		c.answer(fmt.Sprintf("SELECT sum(bid) FROM t WHERE country = 'c%d'", 2+i))
	}
	assert.Contains(t, c.cures("t", "t", "full_scans"), "filter on country")
	assert.Contains(t, c.run("tarn table show t --format json"), `"sort":["country"`)
	assert.Equal(t, "2000", c.answer("SELECT count(DISTINCT id) FROM t"))
}

func TestScansThatOnlyARollupHelps(t *testing.T) {
	t.Parallel()
	c := newClinic(t)
	c.loadAuctions(0, 60_000)
	for range 5 {
		c.answer("SELECT app, count(*) FROM t GROUP BY app")
	}
	assert.Contains(t, c.cures("t", "t", "full_scans"), "no partition helps")
}
