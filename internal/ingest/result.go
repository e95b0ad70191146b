package ingest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"tarn/internal/columnar"
	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/wrangle"
)

// Result says what a load did, or in a dry run would do.
type Result struct {
	Table        string `json:"table"`
	Rows         int64  `json:"rows"`
	Rejected     int64  `json:"rejected"`
	Duplicates   int64  `json:"duplicates"`
	SkippedFiles int    `json:"skipped_files"`
	// Suppressed counts the records that were left out, since they are about people on the suppression list.
	Suppressed int64 `json:"suppressed,omitempty"`
	// Replaced counts the old rows that --replace removed.
	Replaced int64 `json:"replaced,omitempty"`
	// Misfits counts, by column, the values that are in _extra instead.
	Misfits map[string]int64 `json:"misfits,omitempty"`
	Preview *Preview         `json:"dry_run,omitempty"`

	// Notes are what the user should hear: files that were skipped, the first reject, and what was decided.
	Notes []string `json:"-"`
	// Def is the table's definition, if there were rows to fit to it. Defined says that this load made it.
	Def     *schema.Table `json:"-"`
	Defined bool          `json:"-"`
}

// Preview is what a dry run shows.
type Preview struct {
	Roles   schema.Roles    `json:"roles"`
	Columns []schema.Column `json:"columns"`
	Rows    [][]any         `json:"first_rows"`
}

// namedFiles is how many files get a note each. The rest are counted.
const namedFiles = 20

func (j *job) describe(inputs []*input, layout *wrangle.Layout) *Result {
	r := &Result{Table: j.Table, Defined: j.def == nil}
	var fileNotes []string
	for _, in := range j.inputs {
		switch {
		case in.sameAs == in.file.Path && in.known.Path != "" && in.known.Reading != j.reading:
			fileNotes = append(fileNotes, fmt.Sprintf("skipped %s: it was loaded before, with other flags; --replace reads it again", in.file.Path))
		case in.sameAs == in.file.Path:
			fileNotes = append(fileNotes, fmt.Sprintf("skipped %s: it was loaded before", in.file.Path))
		case in.sameAs != "":
			fileNotes = append(fileNotes, fmt.Sprintf("skipped %s: it is the same as %s", in.file.Path, in.sameAs))
		case in.entry.Bytes == 0:
			fileNotes = append(fileNotes, in.file.Path+" is empty")
		case in.skip > 0:
			fileNotes = append(fileNotes, fmt.Sprintf("%s has grown: read on after line %d", in.file.Path, in.skip))
		}
		if in.sameAs != "" {
			r.SkippedFiles++
		}
	}
	var firstReject string
	for _, in := range inputs {
		rejected, first := in.origin.Rejected()
		if r.Rejected == 0 && rejected > 0 {
			firstReject = first
		}
		r.Rows, r.Rejected = r.Rows+in.origin.Rows(), r.Rejected+rejected
		for _, note := range in.origin.Notes {
			fileNotes = append(fileNotes, in.file.Path+": "+note)
		}
	}
	if r.Notes = fileNotes; len(fileNotes) > namedFiles {
		r.Notes = append(r.Notes[:namedFiles], fmt.Sprintf("and %d more such notes", len(fileNotes)-namedFiles))
	}
	if replaced := len(replacedPaths(inputs)); j.hasIDs() && replaced > 0 && replaced < len(j.ledger.byPath) {
		r.Notes = append(r.Notes, "rows of other files that repeated the replaced ones are not in the table: --replace on those files brings them in")
	}
	if layout != nil {
		r.Notes = append(r.Notes, layout.Notes...)
	}
	if r.Rows > 0 {
		r.Notes = append(r.Notes, screenNotes(j.screen, layout.Def, j.declared.Anonymize, "these rows")...)
	}
	if r.Suppressed = suppressedIn(inputs); r.Suppressed > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("%d left out: they are about people on the suppression list", r.Suppressed))
	}
	if r.Rejected > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("%d set aside in %s%s; the first is %s", r.Rejected, j.Table, schema.RejectsSuffix, firstReject))
	}
	return r
}

func (r *Result) setDefinition(def *schema.Table, misfits map[string]int64) {
	r.Def, r.Misfits = def, map[string]int64{}
	for _, c := range def.Columns {
		switch count := misfits[c.Name]; {
		case count == 0:
		case c.Name == schema.ExtraColumn:
			r.Notes = append(r.Notes, fmt.Sprintf("%d row(s) keep values in _extra: those that do not fit their column, repeated keys, and fields beyond %d columns", count, schema.MaxColumns))
		case c.Name == def.Roles.User:
			r.Misfits[c.Name] = count
			r.Notes = append(r.Notes, fmt.Sprintf("%d value(s) of %s stand for no user, and are in _extra", count, c.Name))
		default:
			r.Misfits[c.Name] = count
			r.Notes = append(r.Notes, fmt.Sprintf("%d value(s) of %s do not fit its type, %s, and are in _extra", count, c.Name, c.Type))
		}
	}
}

// noteUpkeep reports a failure after the commit, which cannot undo the load and makes no answer wrong.
func (r *Result) noteUpkeep(err error) {
	if err != nil {
		r.Notes = append(r.Notes, "the rows are loaded, but their sketches are not, so audiences will scan until the next load: "+err.Error())
	}
}

const previewRows = 5

var errEnough = errors.New("enough rows")

func (j *job) preview(ctx context.Context, t *lake.Table) (*Result, error) {
	inputs, layout, err := j.fit(ctx, t)
	if err != nil {
		return nil, err
	}
	if layout != nil && layout.Judge != nil { // to count what the rules set aside
		converter := layout.Converter()
		for _, piece := range j.wrangler.Pieces() {
			if err := converter.Convert(piece, func(*columnar.Batch) error { return nil }); err != nil {
				return nil, err
			}
		}
	}
	result := j.describe(inputs, layout)
	if result.Preview = (&Preview{}); layout == nil {
		return result, nil
	}
	result.Def = layout.Def
	shown := layout.Def.Columns[:layout.Def.Index(schema.ExtraColumn)]
	result.Preview.Roles, result.Preview.Columns = layout.Def.Roles, shown
	converter := layout.Converter()
	for _, piece := range j.wrangler.Pieces() {
		err := converter.Convert(piece, func(batch *columnar.Batch) error {
			rows := &result.Preview.Rows
			if *rows = slices.Concat(*rows, firstRows(batch, len(shown), previewRows-len(*rows))); len(*rows) == previewRows {
				return errEnough
			}
			return nil
		})
		if errors.Is(err, errEnough) {
			break
		} else if err != nil {
			return nil, err
		}
	}
	return result, nil
}

func firstRows(batch *columnar.Batch, columns, most int) [][]any {
	rows := make([][]any, min(batch.Rows, most))
	for i := range columns {
		v, next := &batch.Vectors[i], 0
		for row := range rows {
			var value any
			if v.Valid[row] != 0 {
				value, next = valueAt(v, next), next+1
			}
			rows[row] = append(rows[row], value)
		}
	}
	return rows
}

func valueAt(v *columnar.Vector, i int) any {
	switch v.Type {
	case schema.Bool:
		return v.Numbers[i] != 0
	case schema.Long:
		return v.Numbers[i]
	case schema.Double:
		if f := math.Float64frombits(uint64(v.Numbers[i])); math.IsNaN(f) || math.IsInf(f, 0) {
			return fmt.Sprint(f) // JSON has no such numbers
		}
		return math.Float64frombits(uint64(v.Numbers[i]))
	case schema.Date:
		return schema.Daily.Label(int32(v.Numbers[i]))
	case schema.Timestamp:
		return time.UnixMicro(v.Numbers[i]).UTC()
	default:
		return string(v.Texts.At(v.Codes[i]))
	}
}
