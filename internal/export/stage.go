package export

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"tarn/internal/derive"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/source"
)

// fileBytes is where a file ends. Athena reads best from 128 MB up.
const fileBytes = 256 << 20

// stagedFile is a finished file on this machine, and the name that it is to have in the destination.
type stagedFile struct {
	path, name string
	bytes      int64
}

// stage writes a day's files aside. Values never reach a path that DuckDB makes: its folders are named by a hash.
func (r *run) stage(ctx context.Context, d *day) (files []stagedFile, err error) {
	rows := r.rowsOf(d)
	folders, err := r.folders(ctx, d, rows)
	if err != nil || len(folders) == 0 {
		return nil, err
	}
	var list []string
	for _, c := range r.shape.columns(r.table.Def) {
		value, name := engine.Ident(c.Name), engine.Ident(r.shape.exported(r.table.Def, c.Name))
		if c.Type == schema.JSON {
			value += "::VARCHAR" // Hive and Spark know no JSON type
		}
		list = append(list, value+" AS "+name)
	}
	dir := filepath.Join(r.dest.stageDir(), "day"+d.label)
	// By default DuckDB holds five row groups for each thread before it writes any.
	err = r.engine.Exec(ctx, engine.Statement{SQL: fmt.Sprintf(
		`SET SESSION partitioned_write_flush_threshold = 122880;
		COPY (SELECT %s, %s AS "tarn-folder" FROM %s) TO %s
		(FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, PARTITION_BY "tarn-folder", FILE_SIZE_BYTES %d, FILE_EXTENSION 'tmp')`,
		strings.Join(list, ", "), r.folderKey(), rows, engine.Literal(dir), cmp.Or(r.fileBytes, fileBytes))})
	if err != nil {
		return nil, err
	}
	for _, folder := range folders {
		written := filepath.Join(dir, "tarn-folder="+folder.key)
		entries, err := os.ReadDir(written)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			info, err := e.Info()
			if err != nil {
				return nil, err
			}
			files = append(files, stagedFile{filepath.Join(written, e.Name()), folder.name, info.Size()})
		}
		r.result.Rows += folder.rows
	}
	for i := range files {
		files[i].name = path.Join(files[i].name, fmt.Sprintf(fileFormat, d.fingerprint, i+1, len(files)))
	}
	return files, nil
}

// rowsOf is what follows FROM in a query of a day's rows.
func (r *run) rowsOf(d *day) string {
	rows := "(" + r.table.Relation(d.files, lake.RelationOptions{}) + ")"
	if r.shape.Time == "" {
		return rows
	}
	zone, _ := schema.Zone(r.shape.Timezone) // shapeOf has checked it
	return fmt.Sprintf("%s WHERE %s >= make_timestamptz(%d) AND %[2]s < make_timestamptz(%[4]d)",
		rows, engine.Ident(r.shape.Time), derive.DayStart(d.number, zone), derive.DayStart(d.number+1, zone))
}

func (r *run) byValues() (values []string) {
	for _, name := range r.shape.By {
		values = append(values, engine.Ident(name)+"::VARCHAR")
	}
	return values
}

func (r *run) folderKey() string {
	if len(r.shape.By) == 0 {
		return "'all'"
	}
	return "md5(to_json([" + strings.Join(r.byValues(), ", ") + "]))"
}

// folder is the rows of a day that have the same values in Shape.By.
type folder struct {
	name, key string
	rows      int64
}

func (r *run) folders(ctx context.Context, d *day, from string) (folders []folder, err error) {
	query := fmt.Sprintf("SELECT %s FROM %s GROUP BY ALL HAVING count(*) > 0 LIMIT %d",
		strings.Join(append([]string{"count(*)", r.folderKey()}, r.byValues()...), ", "), from, schema.MaxExportFolders+1)
	err = r.engine.Query(ctx, engine.Statement{SQL: query}, func(rows *sql.Rows) error {
		for rows.Next() {
			f, values := folder{name: r.shape.folder(d.label)}, make([]sql.NullString, len(r.shape.By))
			cells := []any{&f.rows, &f.key}
			for i := range values {
				cells = append(cells, &values[i])
			}
			if err := rows.Scan(cells...); err != nil {
				return err
			}
			for i, value := range values {
				spelled := source.HiveNull
				if value.Valid {
					spelled = escape(value.String)
				}
				name := r.shape.exported(r.table.Def, r.shape.By[i]) + "=" + spelled
				if len(name) > maxFolderBytes {
					return fmt.Errorf("the value %.40q… of %s is too long for a folder's name: use --by none --replace", value.String, r.shape.By[i])
				}
				f.name = path.Join(f.name, name)
			}
			folders = append(folders, f)
		}
		return nil
	})
	if err == nil && len(folders) > schema.MaxExportFolders {
		err = fmt.Errorf("%s would make more than %d folders in a day: use --by none --replace", strings.Join(r.shape.By, ", "), schema.MaxExportFolders)
	}
	slices.SortFunc(folders, func(a, b folder) int { return cmp.Compare(a.name, b.name) })
	return folders, err
}
