package derive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/source"
	"tarn/internal/wrangle"
)

// importBytes is how much an import holds before it writes sorted files.
const importBytes = 128 << 20

// Transfer describes an import or an export.
type Transfer struct {
	Table    string `json:"table"`
	Files    int    `json:"files"`
	Sketches int64  `json:"sketches"`
	FirstDay string `json:"first_day,omitempty"`
	LastDay  string `json:"last_day,omitempty"`

	days Days
}

func (t *Transfer) count(day int32) {
	if t.Sketches++; t.Sketches == 1 || day < t.days.First {
		t.days.First, t.FirstDay = day, schema.Daily.Label(day)
	}
	if t.Sketches == 1 || day > t.days.Last {
		t.days.Last, t.LastDay = day, schema.Daily.Label(day)
	}
}

// Import adds Parquet files of sketches to the kept sketches of a table, which need not exist: all of them, or none.
// The zone, if given, is that of their days. Call Refresh afterwards, to make long ranges quick.
func Import(ctx context.Context, l *lake.Lake, table, zone string, files []source.File) (Transfer, error) {
	defer l.Lease()()
	zone, err := importZone(ctx, l, table, zone)
	if err != nil {
		return Transfer{}, err
	}
	list, err := l.Privacy().List(ctx)
	if err != nil {
		return Transfer{}, err
	}
	im := importer{keeper: newKeeper(l, table, zone), scrub: Scrub{People: list.Mentions()}, limit: importBytes, result: Transfer{Table: table, Files: len(files)}}
	defer im.close()
	return im.run(ctx, files)
}

// importZone is the table's zone, or for a new table the given one.
func importZone(ctx context.Context, l *lake.Lake, table, zone string) (string, error) {
	rows, states, err := refresher{lake: l, table: table}.find(ctx, kept)
	known := cmp.Or(rows, states[kept])
	switch {
	case err != nil || known == nil:
		return zone, err
	case rows != nil && (rows.Def.Roles.User == "" || rows.Def.Partition == schema.Unpartitioned):
		return "", fmt.Errorf("the table %s needs a time and a user column to take sketches", table)
	case zone != "" && zone != cmp.Or(known.Def.Timezone, "UTC"):
		return "", fmt.Errorf("the days of the table %s are in %s, not in %s", table, cmp.Or(known.Def.Timezone, "UTC"), zone)
	}
	return known.Def.Timezone, nil
}

type importer struct {
	*keeper
	scrub  Scrub
	limit  int
	result Transfer

	rows map[int32][]sketchRow // by month
	size int
}

func (im *importer) run(ctx context.Context, files []source.File) (Transfer, error) {
	im.rows = map[int32][]sketchRow{}
	for _, f := range files {
		if f.Stamp == "" || f.Remote() {
			return Transfer{}, fmt.Errorf("%s: sketches are imported from files on disk: copy it there first", f.Path)
		}
		var before int64
		err := wrangle.ReadParquet(f.Path, func(batch arrow.RecordBatch) error {
			defer func() { before += batch.NumRows() }()
			return cmp.Or(im.addBatch(f, batch, before), ctx.Err())
		})
		if err != nil {
			return Transfer{}, fmt.Errorf("%s: %w", f.Path, err)
		}
	}
	if im.result.Sketches == 0 {
		return Transfer{}, errors.New("the input has no sketches")
	}
	if err := im.flush(); err != nil {
		return Transfer{}, err
	}
	// A day without a sketch for an attribute that the rest of its month has, had no event with that attribute.
	for _, held := range im.held {
		for attr := range held {
			held[attr] = held[everyone]
		}
	}
	return im.result, im.commit(ctx)
}

func (im *importer) addBatch(f source.File, batch arrow.RecordBatch, before int64) error {
	columns, err := findColumns(f, batch)
	if err != nil {
		return err
	}
	for i := range int(batch.NumRows()) {
		row, err := columns.row(i)
		if err == nil {
			row.encoded, _, err = im.scrub.apply(row.key, row.encoded)
		}
		if err != nil {
			return fmt.Errorf("row %d: %w", before+int64(i)+1, err)
		} else if row.encoded == nil {
			continue
		}
		month := monthOf(row.day)
		im.rows[month] = append(im.rows[month], row)
		im.result.count(row.day)
		if im.size += len(row.encoded) + 4*labelBytes; im.size > im.limit {
			if err := im.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (im *importer) flush() error {
	for month, rows := range im.rows {
		rows = withTotals(rows)
		slices.SortFunc(rows, func(a, b sketchRow) int { return a.compare(b.key) })
		first := firstDay(month)
		err := im.writeRun(month, func(add rowSink) error {
			united := folder{emit: add}
			for _, row := range rows {
				attr := everyone
				if row.attr != null {
					attr = row.attr.text()
				}
				im.hold(month, attr, 1<<(row.day-first))
				if err := united.add(row.key, row.encoded); err != nil {
					return err
				}
			}
			return united.flush()
		})
		if err != nil {
			return err
		}
	}
	clear(im.rows)
	im.size = 0
	return nil
}

// withTotals counts the users of attributes among all users of their app, event and day, where no row has those.
// Some systems store sketches by attribute only. If the total comes later, it holds them anyway.
func withTotals(rows []sketchRow) []sketchRow {
	totals := map[key]bool{}
	for _, row := range rows {
		if row.attr == null {
			totals[row.key] = true
		}
	}
	for _, row := range rows {
		if row.attr, row.value = null, null; !totals[row.key] {
			rows = append(rows, row)
		}
	}
	return rows
}
