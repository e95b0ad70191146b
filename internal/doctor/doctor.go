// Package doctor finds what is wrong with the layout of a table, or of a folder that others wrote, and says how to fix it.
package doctor

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/dustin/go-humanize"
)

// Kind is a kind of finding.
type Kind string

// The kinds.
const (
	FullScans       Kind = "full_scans"
	PathOrder       Kind = "path_order"
	SmallFiles      Kind = "small_files"
	Uncovered       Kind = "uncovered"
	WrongPartition  Kind = "wrong_partition"
	MixedTimestamps Kind = "mixed_timestamps"
	Skew            Kind = "skew"
	TypeConflicts   Kind = "type_conflicts"
)

// Finding is one problem.
type Finding struct {
	// Table is a table's name, or a folder's path.
	Table    string `json:"table"`
	Kind     Kind   `json:"kind"`
	Evidence string `json:"evidence"`
	// Fix is a command for the shell, or with InAthena statements for Athena.
	Fix      string `json:"fix"`
	InAthena bool   `json:"in_athena,omitempty"`
}

// Report is the findings, and what they rest on.
type Report struct {
	Findings []Finding `json:"findings"`
	// Files is how many were judged by name and size, and Opened how many files of a folder were also read.
	Files  int      `json:"files"`
	Opened int      `json:"opened,omitempty"`
	Notes  []string `json:"notes,omitempty"`
}

func (r *Report) notef(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

// Shell spells tarn's commands.
type Shell struct {
	// Lake is given to each command, unless it is empty.
	Lake string
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Command is a command line in which each argument stays one word of text.
func (s Shell) Command(args ...string) string {
	if s.Lake != "" {
		args = append(args, "--lake", s.Lake)
	}
	words := []string{"tarn"}
	for _, arg := range args {
		if !plainWord.MatchString(arg) {
			arg = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
		words = append(words, arg)
	}
	return strings.Join(words, " ")
}

func count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

func size(bytes int64) string { return humanize.Bytes(uint64(bytes)) }

// some names the first few of a list.
func some(items []string) string {
	const named = 3
	if len(items) <= named {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %s more", strings.Join(items[:named], ", "), humanize.Comma(int64(len(items)-named)))
}
