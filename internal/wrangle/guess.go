package wrangle

// Candidates are the columns that a load would guess a role from. If there are several, it asks.
func Candidates(role string, columns []string) []string { return guess(role, columns) }
