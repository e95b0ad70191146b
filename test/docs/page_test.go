// Package docs_test runs the manual: its commands, its YAML and its links.
package docs_test

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var repository = os.DirFS("../..")

// A page is a Markdown file, taken apart at its fences.
type page struct {
	name   string // from the repository's root
	prose  []string
	blocks []block
}

type block struct {
	line     int // of its first line
	language string
	text     string
}

// A command is a line of an sh block, with those that a backslash joins to it.
type command struct {
	line int
	text string
}

func readPages(t *testing.T) (pages []page) {
	names := []string{"README.md", "CHANGELOG.md"}
	require.NoError(t, fs.WalkDir(repository, "docs", func(name string, _ fs.DirEntry, err error) error {
		if path.Ext(name) == ".md" {
			names = append(names, name)
		}
		return err
	}))
	for _, name := range names {
		text, err := fs.ReadFile(repository, name)
		require.NoError(t, err)
		pages = append(pages, parsePage(name, string(text)))
	}
	return pages
}

var fence = regexp.MustCompile("^\\s*(?:```|~~~)(.*)")

func parsePage(name, text string) page {
	p, inside := page{name: name}, false
	for i, line := range strings.Split(text, "\n") {
		switch match := fence.FindStringSubmatch(line); {
		case match != nil:
			if inside = !inside; inside {
				p.blocks = append(p.blocks, block{line: i + 2, language: match[1]})
			}
		case inside:
			p.blocks[len(p.blocks)-1].text += line + "\n"
		default:
			p.prose = append(p.prose, line)
		}
	}
	return p
}

func (b block) commands() (commands []command) {
	joined := false
	for i, line := range strings.Split(b.text, "\n") {
		if joined {
			commands[len(commands)-1].text += "\n" + line
		} else if line != "" && !strings.HasPrefix(line, "#") {
			commands = append(commands, command{b.line + i, line})
		}
		joined = strings.HasSuffix(line, `\`)
	}
	return commands
}
