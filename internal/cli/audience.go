package cli

import (
	"errors"
	"os"
	"strings"
	"time"

	"tarn/internal/audience"
)

type audienceCommand struct {
	Size    audienceSizeCommand    `cmd:"" help:"Estimate how many users an audience has, with 95% bounds."`
	Members audienceMembersCommand `cmd:"" help:"Write the exact ids of an audience."`
	Save    audienceSaveCommand    `cmd:"" help:"Give an audience a name, for other audiences and for SQL."`
	List    audienceListCommand    `cmd:"" help:"List the saved audiences, or one's size over time."`
	Delete  audienceDeleteCommand  `cmd:"" help:"Forget a saved audience."`
	Verify  audienceVerifyCommand  `cmd:"" help:"Compare estimates with exact counts, or with another system's answers."`
}

// audienceArguments say which audience is meant.
type audienceArguments struct {
	Table      string `arg:"" help:"The table of events."`
	Definition string `arg:"" help:"YAML or JSON, inline or as @FILE."`
}

func (c *audienceArguments) text() ([]byte, error) {
	if path, ok := strings.CutPrefix(c.Definition, "@"); ok {
		return os.ReadFile(path)
	}
	return []byte(c.Definition), nil
}

func (c *audienceArguments) request(options audience.Options) (audience.Request, error) {
	text, err := c.text()
	if err != nil {
		return audience.Request{}, err
	}
	definition, err := audience.Parse(text)
	return audience.Request{Table: c.Table, Definition: definition, Options: options}, err
}

type engineFlag struct {
	Engine string `enum:"duckdb,trino,athena," default:"" placeholder:"NAME" help:"The engine for scans: duckdb, trino or athena. The default is engines.audiences in tarn.yaml, or duckdb."`
}

type asOfFlag struct {
	AsOf string `placeholder:"DAY" help:"The day on which last ends. The default is today."`
}

// sizeFlags say how to find a size.
type sizeFlags struct {
	asOfFlag
	engineFlag
	Exact    bool          `help:"Count the ids themselves."`
	MaxError float64       `default:"0.05" help:"Take a dearer way if the bounds are wider than this share of the estimate."`
	Budget   time.Duration `placeholder:"TIME" help:"After this time, such as 500ms, answer with the bounds so far."`
	NoCache  bool          `help:"Reuse no earlier result."`
}

func (f *sizeFlags) Validate() error {
	if !(f.MaxError >= 0 && f.MaxError < 1) {
		return errors.New("--max-error is a share from 0 to below 1, such as 0.05")
	}
	if f.Budget < 0 {
		return errors.New("--budget cannot be negative")
	}
	return nil
}

func (f *sizeFlags) options(g *globals) audience.Options {
	return audience.Options{
		Exact: f.Exact || f.MaxError == 0, MaxError: f.MaxError, Budget: f.Budget, AsOf: f.AsOf, Timezone: g.Timezone, NoCache: f.NoCache,
		Engine: f.Engine,
	}
}

// sizeColumns puts the columns of a size after some others, as sizeCells does its cells.
func sizeColumns(first ...string) []string {
	return append(first, "estimate", "lower", "upper", "exact")
}

func sizeCells(s audience.Size, first ...any) []any {
	return append(first, s.Estimate, s.Lower, s.Upper, s.Exact)
}
