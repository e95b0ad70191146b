package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"tarn/internal/schema"
	"tarn/internal/storage"
)

// maxEnumValues is the "few dozen" to which Athena's manual would keep an enum.
const maxEnumValues = 60

var athenaTypes = map[schema.Type]string{
	schema.Bool: "boolean", schema.Long: "bigint", schema.Double: "double", schema.Date: "date", schema.Timestamp: "timestamp", schema.Binary: "binary",
}

// AthenaName quotes a name for Athena's DDL, which is Hive's.
func AthenaName(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// AthenaText quotes a text for it.
func AthenaText(text string) string { return "'" + athenaEscapes.Replace(text) + "'" }

var athenaEscapes = strings.NewReplacer(`\`, `\\`, `'`, `\'`, "\n", `\n`, "\r", `\r`)

// describe keeps the DDL beside the rows, and notes what the user should know of it.
func (r *run) describe(ctx context.Context) error {
	r.result.DDL = r.ddl(time.Now())
	if name := r.shape.exported(r.table.Def, dateKey); name != dateKey && r.table.Def.Index(dateKey) >= 0 {
		r.notef("the column %s is exported as %s, since the day has that name", dateKey, name)
	}
	earlier, err := r.dest.read(ctx, ddlFile)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case string(earlier) == r.result.DDL:
		return nil
	case err == nil:
		r.notef("the DDL has changed: drop the table in Athena and create it again, or queries may miss rows or columns")
	}
	return r.dest.write(ctx, ddlFile, []byte(r.result.DDL))
}

func (r *run) notef(format string, args ...any) {
	r.result.Notes = append(r.result.Notes, fmt.Sprintf(format, args...))
}

func (r *run) ddl(now time.Time) string {
	def, location := r.table.Def, strings.TrimRight(cmp.Or(r.Location, r.dest.url()), "/")+"/"
	var columns, keys, properties []string
	for _, c := range r.shape.columns(def) {
		columns = append(columns, AthenaName(r.shape.exported(def, c.Name))+" "+cmp.Or(athenaTypes[c.Type], "string"))
	}
	set := func(name, value string) { properties = append(properties, AthenaText(name)+" = "+AthenaText(value)) }
	set("projection.enabled", "true")
	template := location
	if r.shape.Time != "" {
		format, folder := "yyyy-MM-dd", dateKey+"=${date}/"
		if r.shape.Layout == Plain {
			format, folder = "yyyy/MM/dd", "${date}/"
		}
		keys, template = append(keys, AthenaName(dateKey)+" string"), template+folder
		set("projection.date.type", "date")
		set("projection.date.format", format)
		set("projection.date.range", r.dateRange(now))
		set("projection.date.interval", "1")
		set("projection.date.interval.unit", "DAYS")
	}
	for _, column := range r.shape.By {
		name := r.shape.exported(def, column)
		keys, template = append(keys, AthenaName(name)+" string"), template+name+"=${"+name+"}/"
		// An enum cannot list the empty text.
		if values := r.folderValues(name); len(values) > 0 && len(values) <= maxEnumValues && values[0] != "" {
			set("projection."+name+".type", "enum")
			set("projection."+name+".values", strings.Join(values, ","))
		} else {
			set("projection."+name+".type", "injected")
			r.notef("%s is an injected column in the DDL, so each query in Athena must name its values", name)
		}
	}
	set("storage.location.template", template)
	list := func(items []string) string { return "(\n  " + strings.Join(items, ",\n  ") + "\n)" }
	ddl := "CREATE EXTERNAL TABLE " + AthenaName(r.table.Name) + " " + list(columns)
	if len(keys) > 0 {
		ddl += "\nPARTITIONED BY " + list(keys)
	}
	if ddl += "\nSTORED AS PARQUET\nLOCATION " + AthenaText(location); len(keys) > 0 {
		ddl += "\nTBLPROPERTIES " + list(properties)
	}
	if !storage.IsS3(location) {
		r.notef("Athena reads from S3: --location s3://BUCKET/PREFIX writes the DDL for a copy there")
	}
	return ddl + ";\n"
}

// dateRange ends after NOW, which Athena takes in UTC: days east of that begin earlier, and clocks run ahead.
func (r *run) dateRange(now time.Time) string {
	labels := slices.AppendSeq(slices.Collect(maps.Keys(r.days)), maps.Keys(r.stored))
	if len(labels) == 0 {
		labels = []string{now.UTC().AddDate(0, 0, -1).Format(time.DateOnly)}
	}
	first, last, end := slices.Min(labels), slices.Max(labels), "NOW+2DAYS"
	for years, reach := 1, now.AddDate(0, 0, 2); reach.UTC().Format(time.DateOnly) < last; years++ {
		end, reach = fmt.Sprintf("NOW+%dYEARS", years), now.AddDate(years, 0, 0)
	}
	return strings.TrimPrefix(r.shape.folder(first), dateKey+"=") + "," + end
}

// folderValues are a key's values as the folders spell them, in order. Athena puts them into the template as they are.
func (r *run) folderValues(key string) []string {
	values := map[string]bool{}
	for _, d := range r.stored {
		for _, f := range d.files {
			for folder := range strings.SplitSeq(f.name, "/") {
				if value, ok := strings.CutPrefix(folder, key+"="); ok {
					values[value] = true
				}
			}
		}
	}
	return slices.Sorted(maps.Keys(values))
}
