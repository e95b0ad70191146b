package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"tarn/internal/app"
)

// completionScripts have a shell ask `tarn complete`, and offer files where that has nothing.
var completionScripts = map[string]string{
	"bash": `_tarn() { mapfile -t COMPREPLY < <(tarn complete -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null); }
complete -o default -F _tarn tarn
`,
	"zsh": `#compdef tarn
_tarn() {
  local -a found=(${(f)"$(tarn complete -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  compadd -a found || _files
}
compdef _tarn tarn
`,
	"fish": `function __tarn
    set -l word (commandline -ct)
    set -l found (tarn complete -- (commandline -opc)[2..] "$word" 2>/dev/null)
    string join \n -- $found; or test -n "$found"; or __fish_complete_path "$word"
end
complete -c tarn -f -a '(__tarn)'
`,
}

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"One of bash, zsh and fish."`
}

func (c *completionCommand) Run() error {
	_, err := fmt.Print(completionScripts[c.Shell])
	return err
}

type completeCommand struct {
	// Words end with the one that is being typed, which may be empty.
	Words []string `arg:"" sep:"none"`
}

func (c *completeCommand) Run(ctx context.Context, g *globals, parsed *kong.Context) error {
	// Bash makes three words of --flag=value.
	words := slices.DeleteFunc(slices.Clone(c.Words[:len(c.Words)-1]), func(word string) bool { return word == "=" })
	typed := strings.TrimPrefix(c.Words[len(c.Words)-1], "=")
	command, arguments := parsed.Model.Node, 0
	var awaited *kong.Value // the flag whose value comes next
	for _, word := range words {
		switch sub := slices.IndexFunc(command.Children, func(n *kong.Node) bool { return n.Name == word }); {
		case awaited != nil:
			if awaited.Name == "lake" {
				g.Lake = word
			}
			awaited = nil
		case strings.HasPrefix(word, "--"):
			for _, flag := range slices.Concat(command.AllFlags(true)...) {
				if "--"+flag.Name == word && !flag.IsBool() {
					awaited = flag.Value
				}
			}
		case sub >= 0:
			command = command.Children[sub]
		default:
			arguments++
		}
	}
	var found []string
	switch {
	case awaited != nil:
		found = g.valuesOf(ctx, awaited)
	case strings.HasPrefix(typed, "-"):
		for _, flag := range slices.Concat(command.AllFlags(true)...) {
			found = append(found, "--"+flag.Name)
		}
	case arguments < len(command.Positional):
		found = g.valuesOf(ctx, command.Positional[arguments])
	default:
		for _, sub := range command.Children {
			if !sub.Hidden {
				found = append(found, sub.Name)
			}
		}
	}
	for _, word := range found {
		if word != "" && strings.HasPrefix(word, typed) {
			fmt.Println(word)
		}
	}
	return nil
}

// valuesOf lists what a flag or argument can be, where that is known.
func (g *globals) valuesOf(ctx context.Context, v *kong.Value) (values []string) {
	if v.Name != "table" && v.Name != "tables" {
		return v.EnumSlice()
	}
	_ = g.with(ctx, app.Open, func(a *app.App) error { // a shell has no use for an error
		_, values = a.Complete(ctx, "FROM ", "")
		return nil
	})
	return values
}
