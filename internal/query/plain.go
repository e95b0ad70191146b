package query

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/duckdb/duckdb-go/v2"
)

// Plain is an error of DuckDB's without the lines of SQL that Tarn wrote. Other errors stay as they are.
func Plain(err error) error {
	failure, ok := errors.AsType[*duckdb.Error](err)
	switch {
	case !ok:
		return err
	case failure.Type == duckdb.ErrorTypeOutOfMemory:
		return ErrTooHungry
	case failure.Type == duckdb.ErrorTypeIO:
		return fmt.Errorf("a file is %w: %s", ErrDamaged, withoutExcerpt(failure.Msg))
	}
	return errors.New(withoutExcerpt(failure.Msg))
}

// Pries reports whether a function reads or changes more than its arguments, though DuckDB may not say so.
func Pries(function string) bool {
	return slices.Contains(pryingFunctions, function) || strings.HasPrefix(function, "__internal")
}
