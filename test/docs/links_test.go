package docs_test

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	inlineCode  = regexp.MustCompile("`[^`]*`")
	link        = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]+))?\)`)
	heading     = regexp.MustCompile(`^#+ (.+)`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

type target struct{ file, anchor string }

// links are the relative ones.
func (p page) links() (targets []target) {
	for _, line := range p.prose {
		for _, match := range link.FindAllStringSubmatch(inlineCode.ReplaceAllString(line, ""), -1) {
			file := p.name
			if match[1] != "" {
				file = path.Join(path.Dir(p.name), match[1])
			}
			targets = append(targets, target{file, match[2]})
		}
	}
	return targets
}

func (p page) anchors() (anchors []string) {
	for _, line := range p.prose {
		if match := heading.FindStringSubmatch(line); match != nil {
			anchors = append(anchors, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
		}
	}
	return anchors
}

func TestLinksLeadSomewhere(t *testing.T) {
	pages, anchors := readPages(t), map[string][]string{}
	for _, p := range pages {
		anchors[p.name] = p.anchors()
	}
	for _, p := range pages {
		for _, to := range p.links() {
			if _, err := fs.Stat(repository, to.file); err != nil {
				t.Errorf("%s links to %s, which is not there", p.name, to.file)
			} else if to.anchor != "" && !slices.Contains(anchors[to.file], to.anchor) {
				t.Errorf("%s links to %s#%s, which is no heading", p.name, to.file, to.anchor)
			}
		}
	}
}

func TestTheIndexHasEveryPage(t *testing.T) {
	pages := readPages(t)
	index := pages[slices.IndexFunc(pages, func(p page) bool { return p.name == "docs/README.md" })]
	for _, p := range pages {
		if strings.HasPrefix(p.name, "docs/") && p.name != index.name && !slices.Contains(index.links(), target{file: p.name}) {
			t.Errorf("%s lacks %s", index.name, p.name)
		}
	}
}

func TestPagesThatCodeNamesExist(t *testing.T) {
	mention := regexp.MustCompile(`\bdocs/[a-z/]+\.md\b`)
	for _, dir := range []string{".ci", "bench", "cmd", "deploy", "internal", "scripts", "test"} {
		require.NoError(t, fs.WalkDir(repository, dir, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			text, err := fs.ReadFile(repository, name)
			for _, named := range mention.FindAllString(string(text), -1) {
				_, err := fs.Stat(repository, named)
				assert.NoError(t, err, name)
			}
			return err
		}))
	}
}
