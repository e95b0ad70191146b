package schema

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Job is work that is done once for each interval of time.
type Job struct {
	Name string `json:"name"`
	// One of Interval and Schedule is set.
	Interval string `json:"interval,omitempty"`
	Schedule string `json:"schedule,omitempty"`
	Timezone string `json:"timezone"`
	// From is where the intervals begin that run by themselves.
	From string `json:"from,omitempty"`

	// Needs names tables, jobs and files. Nil asks for those that the job reads.
	Needs []string `json:"needs"`
	// Lookback is how far before its interval a run reads, and Delay how long after it a run waits.
	Lookback string `json:"lookback,omitempty"`
	Delay    string `json:"delay,omitempty"`

	Task

	Cores   int    `json:"cores,omitempty"`
	Memory  string `json:"memory,omitempty"`
	Retries *int   `json:"retries,omitempty"`
	Backoff string `json:"backoff,omitempty"`
	Timeout string `json:"timeout,omitempty"`
	Late    string `json:"late,omitempty"`
}

// Task is what a job does: SQL, Export or Command.
type Task struct {
	SQL string `json:"sql,omitempty"`
	// Engine is trino or athena if the SQL is theirs.
	Engine string `json:"engine,omitempty"`
	// Into is the table for the result, and Time the result's own time column.
	Into string `json:"into,omitempty"`
	Time string `json:"time,omitempty"`

	// Export names a table. To is its folder, or the file for the result of SQL.
	Export string   `json:"export,omitempty"`
	To     string   `json:"to,omitempty"`
	Layout string   `json:"layout,omitempty"`
	By     []string `json:"by,omitempty"`

	Command []string          `json:"command,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	Dir     string            `json:"dir,omitempty"`
}

// JobEntry is one job in a definitions file.
type JobEntry struct {
	Job
	// Lines says where in the file each Part stands. The empty Part is the job itself.
	Lines map[Part]int
}

// Locate gives an error about the entry its line.
func (e JobEntry) Locate(err error) error {
	line := e.Lines[Part{}]
	if fault, ok := errors.AsType[*Fault](err); ok {
		line, err = max(line, e.Lines[Part{Key: fault.Part.Key}], e.Lines[fault.Part]), fmt.Errorf("%s: %w", fault.Part.Key, fault.Err)
	}
	return &LineError{Line: line, Err: fmt.Errorf("job %s: %w", e.Name, err)}
}

var (
	jobName      = regexp.MustCompile(`^[a-z_][a-z0-9_-]{0,99}$`)
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

func (d *Definitions) readJob(key, body *yaml.Node) error {
	e := JobEntry{Job: Job{Name: strings.ToLower(key.Value)}, Lines: map[Part]int{{}: key.Line}}
	if !jobName.MatchString(e.Name) {
		return fmt.Errorf("%q cannot name a job: use up to 100 of a-z, 0-9, _ and -, and start with a letter", key.Value)
	}
	if slices.ContainsFunc(d.Jobs, func(other JobEntry) bool { return other.Name == e.Name }) {
		return fmt.Errorf("the job %s is defined twice", e.Name)
	}
	readers := map[string]nodeReader{
		"needs": e.readNeeds, "command": e.readCommand,
		"env":   entriesTo(e.readVariable),
		"cores": func(n *yaml.Node) error { return readCount(n, 1, &e.Cores) },
		"retries": func(n *yaml.Node) error {
			e.Retries = new(int)
			return readCount(n, 0, e.Retries)
		},
		"by": listInto(&e.By),
	}
	for key, value := range map[string]*string{
		"interval": &e.Interval, "schedule": &e.Schedule, "timezone": &e.Timezone, "from": &e.From, "lookback": &e.Lookback, "delay": &e.Delay,
		"sql": &e.SQL, "engine": &e.Engine, "into": &e.Into, "time": &e.Time, "export": &e.Export, "to": &e.To, "layout": &e.Layout, "dir": &e.Dir,
		"memory": &e.Memory, "backoff": &e.Backoff, "timeout": &e.Timeout, "late": &e.Late,
	} {
		readers[key] = textInto(value)
	}
	if err := readKeys(body, readers); err != nil {
		return err
	}
	for pair := range slices.Chunk(body.Content, 2) {
		e.Lines[Part{Key: pair[0].Value}] = pair[0].Line
	}
	if err := e.checkKeys(); err != nil {
		return e.Locate(err)
	}
	d.Jobs = append(d.Jobs, e)
	return nil
}

func (e *JobEntry) checkKeys() (err error) {
	has := func(key string) bool { return e.Lines[Part{Key: key}] > 0 }
	for _, choice := range [][]string{{"interval", "schedule"}, {"sql", "export", "command"}} {
		if len(slices.DeleteFunc(slices.Clone(choice), has)) != len(choice)-1 {
			return fmt.Errorf("give exactly one of %s", strings.Join(choice, ", "))
		}
	}
	for _, rule := range [][]string{
		{"into", "sql"}, {"engine", "sql"}, {"time", "into"}, {"to", "sql", "export"}, {"export", "to"}, {"sql", "into", "to"},
		{"layout", "export"}, {"by", "export"}, {"env", "command"}, {"dir", "command"},
	} {
		if has(rule[0]) && !slices.ContainsFunc(rule[1:], has) {
			return &Fault{Part{Key: rule[0]}, fmt.Errorf("it goes with %s", strings.Join(rule[1:], " or "))}
		}
	}
	if e.Export = strings.ToLower(e.Export); has("into") && has("to") {
		return &Fault{Part{Key: "to"}, errors.New("the result goes into a table or to a file, not both")}
	} else if has("into") {
		if e.Into, err = TableName(e.Into); err != nil {
			return &Fault{Part{Key: "into"}, err}
		}
	}
	return nil
}

func (e *JobEntry) readNeeds(n *yaml.Node) error {
	e.Needs = []string{}
	return readList(n, func(name string, line int) error {
		if !strings.Contains(name, "/") {
			name = strings.ToLower(name)
		}
		e.Needs, e.Lines[Part{"needs", name}] = append(e.Needs, name), line
		return nil
	})
}

func (e *JobEntry) readCommand(n *yaml.Node) error {
	if n.Kind != yaml.SequenceNode || len(n.Content) == 0 || resolved(n.Content[0]).Value == "" {
		return errors.New("a command is a list of a program and its arguments, such as [spark-submit, job.py]: no shell reads it")
	}
	for _, item := range n.Content {
		if item = resolved(item); item.Kind != yaml.ScalarNode {
			return at(item, errors.New("expected one argument; put it in quotes if it has brackets or a colon"))
		}
		e.Command = append(e.Command, item.Value)
	}
	return nil
}

func (e *JobEntry) readVariable(key, value *yaml.Node) error {
	if !variableName.MatchString(key.Value) || value.Kind != yaml.ScalarNode {
		return errors.New("expected the name of a variable and its value")
	}
	if e.Env == nil {
		e.Env = map[string]string{}
	}
	e.Env[key.Value] = value.Value
	return nil
}

func readCount(n *yaml.Node, least int, count *int) (err error) {
	if *count, err = strconv.Atoi(n.Value); err != nil || *count < least || *count > MaxJobCount {
		return fmt.Errorf("expected a whole number from %d to %d", least, MaxJobCount)
	}
	return nil
}
