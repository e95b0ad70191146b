// Bench runs Tarn beside ClickHouse and DuckDB, checks that their answers
// agree, and prints a Markdown table of ratios and goals.
//
//	go run ./bench                          every suite
//	go run ./bench events --scale 0.1       one suite, on a tenth of the data
//	go run ./bench generate events > file   only the sample data
//
// A wrong answer is a failure. A missed goal is only reported, because it
// depends on the machine. ClickHouse needs Node.js and npm.
//
// To add a suite, write a file suite_NAME.go and list it in suites.
package main

import (
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

type suite struct {
	name string
	run  func(*bench) ([]figure, error)
}

var suites = []suite{
	{"events", eventsSuite},
	{"auctions", auctionsSuite},
	{"audience", audienceSuite},
	{"audience-large", largeAudienceSuite},
	{"page-audience", pageAudienceSuite},
	{"page-explore", pageExploreSuite},
	{"apps", appsSuite},
	{"accuracy", accuracySuite},
	{"sql", sqlSuite},
	{"dashboard", dashboardSuite},
	{"dashboard-events", eventsDashboardSuite},
	{"scan", scanSuite},
	{"planning", planningSuite},
	{"profile", profileSuite},
	{"memory", memorySuite},
	{"growth", growthSuite},
	{"collect", collectSuite},
	{"kafka", kafkaSuite},
	{"s3", s3Suite},
	{"live", liveSuite},
	{"sizing", sizingSuite},
	{"identity", identitySuite},
	{"late", lateSuite},
	{"late-history", historySuite},
	{"replaced", replacedSuite},
	{"privacy", privacySuite},
	{"jobs", jobsSuite},
	{"anomalies", anomaliesSuite},
	{"formats", formatsSuite},
	{"untidy", untidySuite},
	{"small-files", smallFilesSuite},
	{"commands", commandsSuite},
	{"shapes", shapesSuite},
	{"advice", adviceSuite},
	{"compaction", compactionSuite},
	{"trickle", trickleSuite},
}

type runCommand struct {
	Suites []string `arg:"" optional:"" help:"Any of ${suites}. The default is all."`
	Scale  float64  `default:"1" help:"Multiplies the size of the inputs. The goals are set for 1."`
	Runs   int      `default:"3" help:"Each time is the best of this many."`
	Shape  string   `enum:",${shapes}" default:"" help:"Narrows the suite shapes to one of ${shapes}."`
	Work   string   `type:"path" env:"TARN_BENCH_WORK" help:"Where inputs and peers are kept between runs (default: tarn-bench in the user's cache folder)."`
}

func (c *runCommand) Validate() error {
	for _, name := range c.Suites {
		if !slices.ContainsFunc(suites, func(s suite) bool { return s.name == name }) {
			return fmt.Errorf("unknown suite %q", name)
		}
	}
	if c.Scale <= 0 || c.Runs <= 0 {
		return fmt.Errorf("--scale and --runs must be positive, not %g and %d", c.Scale, c.Runs)
	}
	return nil
}

func (c *runCommand) Run() error {
	b, err := newBench(c.Work, c.Scale, c.Runs)
	if err != nil {
		return err
	}
	defer b.close()
	b.shape = c.Shape
	printHeading(os.Stdout, c.Scale, c.Runs)
	for _, s := range suites {
		if len(c.Suites) > 0 && !slices.Contains(c.Suites, s.name) {
			continue
		}
		resetPeakMemory()
		figures, err := s.run(b)
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		for _, f := range figures {
			fmt.Println(f)
		}
	}
	fmt.Print(b.appendix)
	return nil
}

func main() {
	log.SetFlags(0)
	var cli struct {
		Run      runCommand      `cmd:"" default:"withargs" help:"Run suites. This is the default."`
		Generate generateCommand `cmd:"" help:"Write sample data to stdout."`
	}
	var names, shapeNames []string
	for _, s := range shapes {
		shapeNames = append(shapeNames, s.name)
	}
	for _, s := range suites {
		names = append(names, s.name)
	}
	ctx := kong.Parse(&cli, kong.Name("bench"), kong.Vars{
		"suites": strings.Join(names, ","), "shapes": strings.Join(shapeNames, ","),
		"generators": strings.Join(slices.Sorted(maps.Keys(generators)), ","),
	})
	ctx.FatalIfErrorf(ctx.Run())
}
