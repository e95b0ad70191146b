// Package peer is how the benchmark talks to an engine in another process.
// The process reads a JSON array of statements on stdin, runs them in order,
// and writes a JSON array of results. It times each statement itself, so its
// own start is not counted. Any failure is a non-zero exit.
package peer

import (
	"encoding/json"
	"fmt"
	"os"
	"time"
)

// Rows is an answer. After a trip through JSON every number is a float64, so
// answers from different engines compare equal.
type Rows [][]any

// A Result is the answer to one statement, and how long it took.
type Result struct {
	Elapsed time.Duration `json:"nanoseconds"`
	Rows    Rows          `json:"rows"`
}

// Serve is the main loop of a peer written in Go.
func Serve(run func(statement string) (Rows, error)) error {
	var statements []string
	if err := json.NewDecoder(os.Stdin).Decode(&statements); err != nil {
		return err
	}
	results := make([]Result, len(statements))
	for i, statement := range statements {
		start := time.Now()
		rows, err := run(statement)
		if err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
		results[i] = Result{Elapsed: time.Since(start), Rows: rows}
	}
	return json.NewEncoder(os.Stdout).Encode(results)
}

// Number returns the only value of an answer.
func (rows Rows) Number() (float64, error) {
	if len(rows) == 1 && len(rows[0]) == 1 {
		if n, ok := rows[0][0].(float64); ok {
			return n, nil
		}
	}
	return 0, fmt.Errorf("the answer %v is not one number", rows)
}
