package docs_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

type exception struct{ page, text, reason string }

// exceptions are all the commands and blocks that do not run. The first two fields are regular expressions.
// Of a tarn command among them, the usage is checked.
var exceptions = []exception{
	{``, `^(make|go install|git clone|\./tarn) `, "builds Tarn; scripts/check-shipping does that"},
	{``, `^go run \./bench`, "takes minutes; .ci/run has a step for it"},
	{``, `^(\w+=.* )?(go|make) test\b`, "would run the tests again"},
	{`engines`, `^tarn |scripts/services|tarn-services`, "needs Trino or Athena, and fixed ports; test/engines has the former"},
	{``, `^tarn doctor --glue`, "needs a table of Athena's in Glue; test/doctor has a stand-in"},
	{`reference/commands`, `^tarn `, "the examples of --help, whose usage internal/cli checks"},
	{`identity`, `^<script>`, "needs a browser; test/sdk has the tracker"},
	{`engines`, `^connector\.name=`, "Trino's own settings"},
	{`operating`, `^# prometheus\.yml`, "Prometheus's own settings"},
	{`sketches`, `^# Spark`, "needs Spark"},
	{`format`, `^from pyiceberg`, "test/interop reads tables this way"},
}

func (p page) excepts(text string) bool {
	return slices.ContainsFunc(exceptions, func(e exception) bool {
		return regexp.MustCompile(e.page).MatchString(p.name) && regexp.MustCompile(e.text).MatchString(text)
	})
}

// A step is a call of a function in testdata/shell.sh.
type step struct {
	line           int
	function, text string
}

var (
	fileName      = regexp.MustCompile(`^# (\S+\.ya?ml)\n`)
	ofSettings    = regexp.MustCompile(`^#.*\btarn\.yaml\b`)
	hiddenCommand = regexp.MustCompile(`(?m)^(\$ |curl |tarn [^<[\n]*$)`)
)

// steps says what to do with each block, and refuses one that it has nothing for.
func (p page) steps() (steps []step, err error) {
	refuse := func(b block, why string) { err = errors.Join(err, fmt.Errorf("%s:%d: %s", p.name, b.line, why)) }
	for i, b := range p.blocks {
		switch name := fileName.FindStringSubmatch(b.text); {
		case b.language == "sh":
			for _, c := range b.commands() {
				if function := p.functionFor(c); function != "" {
					steps = append(steps, step{c.line, function, c.text})
				}
			}
		case p.excepts(b.text):
		case b.language == "yaml" && ofSettings.MatchString(b.text):
			if steps = append(steps, step{b.line, "check_settings", b.text}); name != nil {
				steps = append(steps, step{b.line, "write", b.text})
			}
		case b.language == "yaml" && name == nil:
			steps = append(steps, step{b.line, "check_definitions", b.text})
		case b.language == "yaml":
			steps = append(steps, step{b.line, "write", b.text})
			if !slices.ContainsFunc(p.blocks[i:], func(b block) bool { return b.language == "sh" && strings.Contains(b.text, name[1]) }) {
				refuse(b, "no later command reads "+name[1])
			}
		case b.language == "json":
			if !json.Valid([]byte(b.text)) {
				refuse(b, "this is not JSON")
			}
		case b.language != "text" || hiddenCommand.MatchString(b.text):
			refuse(b, "nothing checks this block: make it sh, yaml, json or text without commands, or add it to the exceptions")
		}
	}
	return steps, err
}

func (p page) functionFor(c command) string {
	switch excepted := p.excepts(c.text); {
	case excepted && strings.HasPrefix(c.text, "tarn "):
		return "check_usage"
	case excepted:
		return ""
	case strings.Contains(c.text, "# exits with 3"):
		return "run_with_findings"
	}
	return "run"
}

func TestEveryBlockIsCovered(t *testing.T) {
	for _, p := range readPages(t) {
		_, err := p.steps()
		assert.NoError(t, err)
	}
}

func TestAnUncoveredBlockIsRefused(t *testing.T) {
	for _, b := range []string{"\ntarn status", "bash\ntarn status", "text\ntarn status", "python\nprint(1)", "json\n{", "yaml\n# unread.yaml\ntables:"} {
		_, err := parsePage("new.md", "# New\n```"+b+"\n```\n").steps()
		assert.ErrorContains(t, err, "new.md:3", b)
	}
}
