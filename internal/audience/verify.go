package audience

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"go.yaml.in/yaml/v3"
)

// Case is an audience to verify.
type Case struct {
	Name string
	Request
	// Expected is another system's answer. Without one, the ids are counted.
	Expected *int64
}

// ParseCases reads a list of another system's answers, in YAML or JSON. The table is for those that name none.
func (e *Evaluator) ParseCases(ctx context.Context, text []byte, table string) (cases []Case, err error) {
	var entries []struct {
		Name, Table string
		Audience    yaml.Node
		Size        *int64
	}
	decoder := yaml.NewDecoder(bytes.NewReader(jsonAsYAML(text)))
	decoder.KnownFields(true)
	if err := decoder.Decode(&entries); err != nil || len(entries) == 0 {
		const form = "give a list such as [{name: buyers, table: events, audience: {event: purchase}, size: 1200}]"
		return nil, errors.Join(errors.New(form), err)
	}
	for i, entry := range entries {
		c := Case{Name: cmp.Or(entry.Name, fmt.Sprint(i+1)), Request: Request{Table: cmp.Or(entry.Table, table)}, Expected: entry.Size}
		switch {
		case entry.Size == nil || *entry.Size < 0:
			err = errors.New("size must be a number of users")
		case entry.Audience.IsZero():
			c.Request, err = e.Named(ctx, nil, entry.Name)
		case c.Table == "":
			err = errors.New("no table is named, here or in the command")
		default:
			c.Definition, err = new(parser).node(&entry.Audience, 1)
		}
		if err != nil {
			return nil, fmt.Errorf("entry %s: %w", c.Name, err)
		}
		cases = append(cases, c)
	}
	return cases, nil
}

// Check is one estimate beside the truth.
type Check struct {
	Name string `json:"name"`
	Size
	Method Method `json:"method"`
	Truth  int64  `json:"truth"`
	// Error is the estimate's distance from the truth, as a share of that.
	Error      float64 `json:"error"`
	Inside     bool    `json:"inside"`
	EstimateMS float64 `json:"estimate_ms"`
	// ExactMS is 0 where the truth was given.
	ExactMS float64 `json:"exact_ms"`
}

// Report is the outcome of Verify.
type Report struct {
	Checks []Check `json:"checks"`
	// Coverage is the share of the truths that lie inside the bounds.
	Coverage float64  `json:"coverage"`
	ErrorP95 float64  `json:"error_p95"`
	Problems []string `json:"problems"`
}

// Verify sizes each case without the cache, and compares. Tolerance is the share by which an expected size may be off.
//
// One truth in twenty lies outside honest bounds, so that alone is no problem. One beyond twice the bounds is, as are
// more misses than chance explains.
func (e *Evaluator) Verify(ctx context.Context, cases []Case, options Options, tolerance float64) (Report, error) {
	report := Report{Checks: []Check{}, Problems: []string{}}
	var errs []float64
	var estimated, missed float64
	for _, c := range cases {
		c.Options = options
		check, err := e.check(ctx, c)
		if ctx.Err() != nil {
			return report, ctx.Err()
		} else if err != nil {
			report.Problems = append(report.Problems, fmt.Sprintf("%s: %v", c.Name, err))
			continue
		}
		report.Checks, errs = append(report.Checks, check), append(errs, check.Error)
		slack := tolerance * float64(check.Truth)
		if !check.holds(check.Truth, 2, slack) {
			report.Problems = append(report.Problems, fmt.Sprintf("%s: %d is far outside the bounds %d to %d", c.Name, check.Truth, check.Lower, check.Upper))
		}
		if check.Inside {
			report.Coverage++
		}
		if !check.Exact {
			if estimated++; !check.holds(check.Truth, 1, slack) {
				missed++
			}
		}
	}
	if len(errs) > 0 {
		slices.Sort(errs)
		report.Coverage, report.ErrorP95 = report.Coverage/float64(len(errs)), errs[(95*len(errs)-1)/100]
	}
	// Audiences of one table share users and so their luck, which takes a wide margin.
	const missRate, deviations = 0.05, 5
	if missed > missRate*estimated+deviations*math.Sqrt(missRate*(1-missRate)*estimated) {
		report.Problems = append(report.Problems, fmt.Sprintf("%.0f of %.0f estimates miss their bounds, and 1 in 20 should", missed, estimated))
	}
	return report, nil
}

// holds reports whether a number is inside the bounds, once they are stretched by a factor and then by some users.
func (s Size) holds(n int64, factor, slack float64) bool {
	off := float64(n - s.Estimate)
	return factor*float64(s.Lower-s.Estimate)-slack <= off && off <= factor*float64(s.Upper-s.Estimate)+slack
}

func (e *Evaluator) check(ctx context.Context, c Case) (Check, error) {
	c.NoCache = true
	estimate, err := e.Size(ctx, c.Request)
	if err != nil {
		return Check{}, err
	}
	check := Check{Name: c.Name, Size: estimate.Size, Method: estimate.Method, EstimateMS: estimate.ElapsedMS}
	if c.Expected != nil {
		check.Truth = *c.Expected
	} else {
		c.Exact = true
		counted, err := e.Size(ctx, c.Request)
		if err != nil {
			return check, err
		}
		check.Truth, check.ExactMS = counted.Estimate, counted.ElapsedMS
	}
	check.Error = math.Abs(float64(check.Estimate-check.Truth)) / float64(max(check.Truth, 1))
	check.Inside = check.holds(check.Truth, 1, 0)
	return check, nil
}
