package derive

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/sketch"
)

// A Comparer works a source's sketches and sample out again. Read the derived tables before the source.
type Comparer struct {
	Lake   *lake.Lake
	Engine *engine.Engine
	Source *lake.Table

	// built are the digests of both sketch tables, by the month and the rows that they were made from.
	built map[builtFrom][sketchTables]uint64
}

type builtFrom struct {
	month int32
	rows  lake.Origin
}

// Differing lists the months of a derived table that do not hold what they claim to cover.
func (c *Comparer) Differing(ctx context.Context, state *lake.Table) (months []int32, err error) {
	table := slices.Index(companionSuffixes[:], strings.TrimPrefix(state.Name, c.Source.Name))
	if table < 0 || table > sampled || c.Source.Def.Roles.User == "" {
		return nil, nil
	}
	target, cal, agrees := sampleTarget(c.Source), sampleCalendar(c.Source), c.sampleAgrees
	if table != sampled {
		r, err := newRecipe(c.Source.Def)
		if err != nil {
			return nil, err
		}
		target, cal = r.targets(c.Source.Name, c.Source.UUID)[table], r.calendar
		agrees = func(ctx context.Context, state *lake.Table, month int32, covered []*lake.File) (bool, error) {
			built, err := c.buildSketches(ctx, r, month, covered)
			if err != nil {
				return false, err
			}
			stored, err := digestSketches(ctx, c.Lake, state.Partitions(month, month))
			return stored == built[table], err
		}
	}
	for month, files := range cal.byMonth(c.Source.Files) {
		fresh, rebuild := target.lacks(state, c.Source, month, files)
		if rebuild || len(fresh) == len(files) {
			continue // nothing reads it, or the next refresh replaces it
		}
		covered := slices.DeleteFunc(slices.Clone(files), func(f *lake.File) bool { return slices.Contains(fresh, f) })
		if same, err := agrees(ctx, state, month, covered); err != nil {
			return nil, err
		} else if !same {
			months = append(months, month)
		}
	}
	slices.Sort(months)
	return months, nil
}

func (c *Comparer) buildSketches(ctx context.Context, r recipe, month int32, files []*lake.File) (digests [sketchTables]uint64, err error) {
	from := builtFrom{month, lake.OriginOf(files...)}
	if known, ok := c.built[from]; ok {
		return known, nil
	}
	b, err := readMonth(ctx, c.Lake, c.Source, r, month, files)
	if err != nil {
		return digests, err
	}
	defer b.Close()
	err = b.Finish(ctx)
	for table := 0; table < sketchTables && err == nil; table++ {
		digests[table], err = digestSketches(ctx, c.Lake, b.files[table][month])
	}
	if c.built == nil {
		c.built = map[builtFrom][sketchTables]uint64{}
	}
	if err == nil {
		c.built[from] = digests
	}
	return digests, err
}

// digestSketches is the same however the users are spread over files.
func digestSketches(ctx context.Context, l *lake.Lake, files []*lake.File) (uint64, error) {
	digest := xxh3.New()
	err := eachSketch(ctx, l, files, func(k key, encoded []byte) error {
		_, err := fmt.Fprintf(digest, "%q %q %q %q %d %s", k.app, k.event, k.attr, k.value, k.day, encoded)
		return err
	})
	return digest.Sum64(), err
}

func (c *Comparer) sampleAgrees(ctx context.Context, state *lake.Table, month int32, covered []*lake.File) (bool, error) {
	want, err := c.digestRows(ctx, c.Source.Relation(covered, lake.RelationOptions{}), SampleTheta)
	if err != nil {
		return false, err
	}
	stored, err := c.digestRows(ctx, state.Relation(state.Partitions(month, month), lake.RelationOptions{Columns: c.Source.Def.Columns}), sketch.MaxTheta)
	return stored == want, err
}

// digestRows adds up the hashes of the rows of the users below theta.
func (c *Comparer) digestRows(ctx context.Context, relation string, theta uint64) (sum uint64, err error) {
	query := fmt.Sprintf("SELECT %s, sum(1 + (hash(*COLUMNS(*)) >> 40))::UBIGINT FROM (%s) WHERE %[1]s <> '' GROUP BY 1",
		engine.Ident(c.Source.Def.Roles.User), relation)
	err = c.Engine.Query(ctx, engine.Statement{SQL: query}, func(rows *sql.Rows) error {
		for rows.Next() {
			var user sql.RawBytes
			var own uint64
			if err := rows.Scan(&user, &own); err != nil {
				return err
			}
			if sketch.Hash(user) < theta {
				sum += own
			}
		}
		return nil
	})
	return sum, err
}

// Discard empties a month of a derived table, which the next refresh rebuilds. Kept sketches lose theirs for good.
func Discard(ctx context.Context, l *lake.Lake, table string, month int32) error {
	_, err := l.Commit(ctx, table, func(current *lake.Table) (*lake.Change, error) {
		if current == nil {
			return nil, nil
		}
		change := discarding(current, month)
		if strings.HasSuffix(table, schema.KeptSketchesSuffix) {
			change.Properties = map[string]string{holdingsProperty(month): ""}
		}
		return change, nil
	})
	return err
}

// Doubtful lists the months that a table may claim wrongly after a loss of files: all of a derived one, and those of
// kept sketches that have no file.
func Doubtful(t *lake.Table) (months []int32, err error) {
	held, err := readHoldings(t)
	for month := range held {
		if len(t.Partitions(month, month)) == 0 {
			months = append(months, month)
		}
	}
	return append(months, coveredPartitions(t)...), err
}
