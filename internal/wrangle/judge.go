package wrangle

import (
	"maps"
	"slices"

	"tarn/internal/columnar"
)

// Verdict is what a table's rules make of a batch.
type Verdict struct {
	// Reasons say, by row, why it is set aside.
	Reasons map[int]string
	// Derived holds, by column, the values of the other rows.
	Derived map[int]*columnar.Vector
}

// Aligned is a derived column with a null for each row that is set aside. It may be called once for a column.
func (v Verdict) Aligned(column int) *columnar.Vector {
	values := v.Derived[column]
	for _, row := range slices.Sorted(maps.Keys(v.Reasons)) {
		values.Valid = slices.Insert(values.Valid, row, 0)
	}
	return values
}

// keepRecord adds to the row what its reject would need, since rules see it only in the second pass.
func (w *Worker) keepRecord(line int64, raw []byte) {
	w.rows = appendCell(appendWordCell(w.rows, lineSlot, kindLong, line), rawSlot, kindString, raw)
}

// judge sets aside those rows of the batch that fail the layout's rules, and fills the derived columns. misfits are the
// counts from before the batch.
func (c *Converter) judge(rows []byte, group []sortedRow, misfits []int64) error {
	verdict, err := c.layout.Judge(c.batch)
	if err != nil {
		return err
	}
	if len(verdict.Reasons) > 0 {
		failures := c.layout.wrangler.newWorker().spoolBuffer
		var passed []sortedRow
		for row, r := range group {
			if reason, failed := verdict.Reasons[row]; !failed {
				passed = append(passed, r)
			} else if err := c.fail(&failures, rows, int(r.at), reason); err != nil {
				return err
			}
		}
		if err := failures.flush(); err != nil {
			return err
		}
		c.refill(rows, passed, misfits)
		c.blankAllMentions()
	}
	for column, values := range verdict.Derived {
		c.batch.Vectors[column] = *values
		c.blankMentions(column)
	}
	return nil
}

func (c *Converter) refill(rows []byte, group []sortedRow, misfits []int64) {
	copy(c.Misfits, misfits)
	c.batch.Reset()
	c.batch.Grow(len(group))
	c.fill(rows, group)
}

func (c *Converter) fail(failures *spoolBuffer, rows []byte, at int, reason string) error {
	origin := c.layout.wrangler.origins[rowSource(rows[at:])]
	r := rejection{origin: origin, reason: reason, raw: cellOf(rows, at, rawSlot), source: cellOf(rows, at, sourceSlot)}
	if line := cellOf(rows, at, lineSlot); line != nil {
		r.line = word(line)
	}
	origin.rows.Add(-1)
	origin.failed.Add(1)
	return failures.setAside(r, failedRows)
}

// ForgetFailures takes back what the layout's rules have set aside, before the pieces are converted anew.
func (l *Layout) ForgetFailures() {
	if l.Judge == nil {
		return
	}
	delete(l.wrangler.spool.extents, failedRows)
	for _, o := range l.wrangler.origins {
		failed, withheld := o.failed.Swap(0), o.withheld.Swap(0)
		o.rows.Add(failed + withheld)
		o.rejected -= failed
	}
}

func (c *Converter) fillJudged(rows []byte, group []sortedRow) (err error) {
	misfits := slices.Clone(c.Misfits)
	c.fill(rows, group)
	if c.layout.Identify != nil { // before blanking, which may take away what tells them
		if group, err = c.withoutSuppressed(rows, group); err != nil {
			return err
		} else if len(group) < c.batch.Rows {
			c.refill(rows, group, misfits)
		}
	}
	if c.blankAllMentions(); c.layout.Judge == nil || len(group) == 0 {
		return nil
	}
	return c.judge(rows, group, misfits)
}
