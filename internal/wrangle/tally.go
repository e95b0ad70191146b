package wrangle

// Tally is what reading an origin has shown, for a process that has not read it.
type Tally struct {
	Rows, Rejected, Suppressed int64
	FirstReject                int64
	FirstReason                string
	Notes                      []string
}

// Tally is for an origin whose rows have been converted.
func (o *Origin) Tally() Tally {
	return Tally{o.Rows(), o.rejected, o.Suppressed(), o.firstReject, o.firstReason, o.Notes}
}

// SetTally stands for reading the origin.
func (o *Origin) SetTally(t Tally) {
	o.rows.Store(t.Rows)
	o.suppressed.Store(t.Suppressed)
	o.rejected, o.firstReject, o.firstReason, o.Notes = t.Rejected, t.FirstReject, t.FirstReason, t.Notes
}
