package schema

import "strings"

// A rollup's name is its table's, rollupInfix and a hash. The hash has no digits or vowels, so that no name that people
// choose, such as sales_rollup_20240101, is taken for one.
const (
	rollupInfix   = "_rollup_"
	rollupLetters = "bcdfghjklmnpqrst"
	rollupHashLen = 8
)

// RollupName names the rollup of a table whose definition has that hash.
func RollupName(table string, hash uint64) string {
	name := []byte(table + rollupInfix)
	for i := range rollupHashLen {
		name = append(name, rollupLetters[hash>>(4*i)&15])
	}
	return string(name)
}

// IsRollup reports whether a name is a rollup's.
func IsRollup(name string) bool {
	_, ok := rollupOwner(name)
	return ok
}

func rollupOwner(name string) (string, bool) {
	stem := strings.TrimRight(name, rollupLetters)
	if owner, ok := strings.CutSuffix(stem, rollupInfix); ok && len(name)-len(stem) == rollupHashLen {
		return owner, true
	}
	return "", false
}
