package ingest

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tarn/internal/engine"
	"tarn/internal/identity"
	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/wrangle"
)

// idMemory bounds the engine that sorts and compares a load's ids. It spills the rest.
const idMemory = 320 << 20

// idCheck is what a load into a table with ids keeps between its attempts to commit.
type idCheck struct {
	engine *engine.Engine
	turn   *lake.Turn
	files  *written
	sieve  *sieve
}

func (j *job) takeTurn(ctx context.Context) error {
	if j.ids.turn == nil {
		j.ids.turn = j.lake.Turn(j.Table)
	}
	return j.ids.turn.Take(ctx)
}

// dropRepeats takes the rows with known ids out of the change and the result.
func (j *job) dropRepeats(ctx context.Context, t *lake.Table, inputs []*input, files *written, change *lake.Change, result *Result) (err error) {
	def, c := files.def, &j.ids
	key, ok := keyFor(def, j.tracking())
	if !ok {
		return nil
	}
	if c.engine == nil {
		c.engine = engine.NewBounded(j.lake.ScratchDir(), idMemory, min(j.workers, 4))
	} else if err := j.takeTurn(ctx); err != nil { // it was overtaken once, and a server would do so every second
		return err
	}
	if c.files != files {
		c.sieve.close()
		if c.sieve, err = newSieve(ctx, j.lake, c.engine, j.Table, files, key); err != nil {
			return err
		}
		c.files = files
	}
	s := c.sieve
	if def.Roles.Time != "" {
		s.earlier = engine.Ident(def.Roles.Time)
	}
	content := contentColumns(def)
	if identity.Linkable(t) { // a link may have changed the person of a row without a user id, and what is derived from it
		for _, d := range def.Declared.Derive {
			content = slices.DeleteFunc(content, func(column string) bool { return column == engine.Ident(d.Column) })
		}
		if at := slices.Index(content, engine.Ident(schema.PersonIDColumn)); at >= 0 {
			content[at] = identity.SentPerson
		}
	}
	// As text, a value is told from null and from its neighbours.
	s.content, s.counts = "hash(row("+strings.Join(content, ", ")+")::VARCHAR)", ""
	if j.tracking() && j.Mode != Upsert {
		s.content = "0" // as at the collector, the id alone makes a retry
	}
	if replaced := replacedPaths(inputs); len(replaced) > 0 {
		s.counts = " AND NOT " + isFrom(replaced)
	}
	if j.Mode == Upsert {
		err = j.upsertRows(ctx, t, inputs, change, result)
	} else if err = s.sift(ctx, t); err == nil {
		change.Add = slices.Clone(s.add)
	}
	if err != nil {
		return err
	}
	result.Rows, result.Duplicates, result.Rejected = result.Rows-s.duplicates-s.clashes, s.duplicates, result.Rejected+s.clashes
	if s.clashes > 0 {
		result.Notes = append(result.Notes, fmt.Sprintf("%d set aside in %s%s: they have a known id and other content", s.clashes, j.Table, schema.RejectsSuffix))
	}
	return nil
}

// contentColumns are those that a row came with.
func contentColumns(def *schema.Table) (list []string) {
	for _, c := range def.Columns {
		if c.Name != schema.SourceColumn && !slices.Contains(def.Declared.Attributed, c.Name) {
			list = append(list, engine.Ident(c.Name))
		}
	}
	return list
}

// isFrom is the SQL condition for the rows of some sources.
func isFrom(sources []string) string {
	var literals []string
	for _, source := range sources {
		literals = append(literals, engine.Literal(source))
	}
	return engine.Ident(schema.SourceColumn) + " IN (" + strings.Join(literals, ", ") + ")"
}

func (c *idCheck) clashed() bool { return c.sieve != nil && c.sieve.clashes > 0 }

// dropped reports whether the load's files hold rows that the table does not.
func (c *idCheck) dropped() bool { return c.sieve != nil && c.sieve.duplicates+c.sieve.clashes > 0 }

// writeClashes writes, as rejects, the rows of these inputs that have a known id and other content.
func (j *job) writeClashes(ctx context.Context, inputs []*input) ([]*lake.File, error) {
	if !j.ids.clashed() {
		return nil, nil
	}
	s, def := j.ids.sieve, wrangle.RejectsDef()
	var sources, members, id []string
	for _, in := range inputs {
		sources = append(sources, in.origin.Name)
	}
	for _, column := range contentColumns(s.draft.Def) {
		members = append(members, column+" := "+column)
	}
	for _, name := range s.key.ID {
		id = append(id, engine.Ident(name))
	}
	query := fmt.Sprintf(`SELECT 'the id ' || concat_ws(', ', %s) || ' is known, with other content', _source, NULL::BIGINT,
		json_merge_patch('{}', to_json(struct_pack(%s)))::VARCHAR, NULL::VARCHAR, _source
		FROM (%s) SEMI JOIN (SELECT * FROM (%s) WHERE NOT same) USING (%s, %s) WHERE %s`,
		strings.Join(id, ", "), strings.Join(members, ", "), s.draft.Relation(s.suspects, lake.RelationOptions{Positions: true}),
		s.losers, fileColumn, positionColumn, isFrom(sources))
	out, err := j.lake.NewFile(j.Table+schema.RejectsSuffix, def, 0, lake.Origin{})
	if err != nil {
		return nil, err
	}
	file, err := out.Fill(ctx, s.engine, query)
	if err != nil {
		return nil, err
	}
	if file.Rows == 0 {
		j.lake.Discard(file)
		return nil, nil
	}
	return []*lake.File{file}, nil
}

// committed follows the load's commit.
func (c *idCheck) committed(ctx context.Context, t *lake.Table) {
	if c.sieve != nil && t != nil {
		c.sieve.committed(t)
	}
	if c.turn.Release(); c.sieve != nil && t != nil {
		_ = t.TidyIDs(ctx) // it only saves time, and the next load tries again
	}
}

func (c *idCheck) close() {
	defer c.turn.Release()
	if c.engine != nil {
		c.sieve.close()
		_ = c.engine.Close() // it only read
	}
}
