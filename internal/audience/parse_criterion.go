package audience

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"tarn/internal/schema"
)

func (p *parser) criterion(place Place, fields []field, level int) (c *Criterion, err error) {
	if err := p.count(place); err != nil {
		return nil, err
	}
	c = &Criterion{Place: place}
	for _, f := range fields {
		switch f.name.Text {
		case "from":
			c.From, err = day(f.value)
		case "to":
			c.To, err = day(f.value)
		case "last":
			c.LastDays, err = lastDays(f.value)
		case "app":
			c.Apps, err = names(f)
		case "event":
			c.Events, err = names(f)
		case "attrs":
			c.Attrs, err = attrs(f.value)
		case "traits":
			c.Traits, err = attrs(f.value)
		case "where":
			c.Where, err = text(f)
		case "having":
			c.Having, err = text(f)
		case "min_count":
			c.MinCount, err = eventCount(f)
		case "max_count":
			c.MaxCount, err = eventCount(f)
		case "sequence":
			c.Steps, err = p.steps(f.value, level)
		case "within":
			c.Within, err = duration(f.value)
		default:
			err = &DefinitionError{Place: f.name.Place, Err: schema.NotFound("field", f.name.Text, slices.Concat(criterionFields, operations))}
		}
		if err != nil {
			return nil, err
		}
	}
	switch {
	case c.LastDays != 0 && (c.From != nil || c.To != nil):
		return nil, place.errorf("give either last, or from and to")
	case c.From != nil && c.To != nil && c.From.After(*c.To):
		return nil, place.errorf("the range is reversed: from %s is after to %s", c.From.Format(time.DateOnly), c.To.Format(time.DateOnly))
	case c.MaxCount != 0 && c.MinCount > c.MaxCount:
		return nil, place.errorf("min_count %d is above max_count %d", c.MinCount, c.MaxCount)
	case c.Within != 0 && c.Steps == nil:
		return nil, place.errorf("within belongs to a sequence; last limits the days of a criterion")
	case c.Steps != nil:
		return c, c.shareWithSteps(fields)
	}
	return c, nil
}

func (p *parser) steps(list *yaml.Node, level int) (steps []*Criterion, err error) {
	if list.Kind != yaml.SequenceNode || len(list.Content) == 0 {
		return nil, placeOf(list).errorf("sequence takes a list of criteria")
	}
	for _, item := range list.Content {
		step, err := p.node(item, level+1)
		if err != nil {
			return nil, err
		}
		if step.Criterion == nil || !step.Criterion.mergeable() {
			return nil, step.Place.errorf("a step is one event, so it cannot be an operation or a sequence, or have counts or having")
		}
		steps = append(steps, step.Criterion)
	}
	return steps, nil
}

// shareWithSteps gives a sequence's days and apps to the steps that have none of their own.
func (c *Criterion) shareWithSteps(fields []field) error {
	for _, f := range fields {
		if !slices.Contains(sequenceFields, f.name.Text) {
			return f.name.Place.errorf("%s cannot stand beside sequence", f.name.Text)
		}
	}
	for _, step := range c.Steps {
		if step.From == nil && step.To == nil && step.LastDays == 0 {
			step.From, step.To, step.LastDays = c.From, c.To, c.LastDays
		}
		if step.Apps == nil {
			step.Apps = c.Apps
		}
	}
	// One user does all steps, so one test is enough.
	c.Steps[0].Traits, c.Traits = slices.Concat(c.Steps[0].Traits, c.Traits), nil
	return nil
}

func text(f field) (*Scalar, error) {
	s, err := scalar(f.value)
	if err == nil && (s.Null || strings.TrimSpace(s.Text) == "") {
		err = f.name.Place.errorf("%s has no value", f.name.Text)
	}
	return &s, err
}

func eventCount(f field) (int, error) {
	n, err := strconv.Atoi(f.value.Value)
	if err != nil || n < 1 {
		return 0, placeOf(f.value).errorf("%s is a whole number from 1; those without an event are {except: [{}, CRITERION]}", f.name.Text)
	}
	return n, nil
}

func duration(n *yaml.Node) (time.Duration, error) {
	length, err := schema.ParseLength(n.Value)
	if err != nil {
		return 0, placeOf(n).errorf("%v", err)
	}
	return length, nil
}

// scalar keeps the text as written, so that 007, 1.10 and NO are not taken for numbers and booleans.
func scalar(n *yaml.Node) (Scalar, error) {
	value := resolved(n)
	if value.Kind != yaml.ScalarNode {
		return Scalar{}, placeOf(n).errorf("expected a single value")
	}
	return Scalar{Place: placeOf(n), Text: value.Value, Null: value.ShortTag() == "!!null"}, nil
}

// scalars reads one value or a list of them.
func scalars(f field) ([]Scalar, error) {
	items := []*yaml.Node{f.value}
	if f.value.Kind == yaml.SequenceNode {
		items = f.value.Content
	}
	if len(items) == 0 {
		return nil, placeOf(f.value).errorf("the list for %s is empty: leave it out to allow any", f.name.Text)
	}
	values := make([]Scalar, len(items))
	for i, item := range items {
		var err error
		if values[i], err = scalar(item); err != nil {
			return nil, err
		}
		if values[i].Null && values[i].Text == "" {
			return nil, f.name.Place.errorf("%s has no value; one that starts with # needs quotes", f.name.Text)
		}
	}
	return values, nil
}

func names(f field) ([]Scalar, error) {
	values, err := scalars(f)
	if i := slices.IndexFunc(values, func(s Scalar) bool { return s.Null }); i >= 0 {
		return nil, values[i].Place.errorf("%s cannot be null: leave it out to allow any", f.name.Text)
	}
	return values, err
}

func attrs(n *yaml.Node) (all []Attr, err error) {
	fields, err := fieldsOf(n, "{country: [US, DE]}")
	if err != nil {
		return nil, err
	}
	for _, f := range fields {
		values, err := scalars(f)
		if err != nil {
			return nil, err
		}
		all = append(all, Attr{Column: f.name, Values: values})
	}
	return all, nil
}

func day(n *yaml.Node) (*time.Time, error) {
	t, err := time.Parse(time.DateOnly, n.Value)
	if err != nil {
		return nil, placeOf(n).errorf("%q is not a day: write it as 2024-04-01", n.Value)
	}
	return &t, nil
}

var lastPattern = regexp.MustCompile(`^([1-9][0-9]{0,4})([dw])$`)

func lastDays(n *yaml.Node) (int, error) {
	match := lastPattern.FindStringSubmatch(n.Value)
	if match == nil {
		return 0, placeOf(n).errorf("%q is not a number of days or weeks, such as 30d or 4w", n.Value)
	}
	days, err := strconv.Atoi(match[1])
	if match[2] == "w" {
		days *= 7
	}
	return days, err
}
