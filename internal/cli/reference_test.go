package cli

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/require"

	"tarn/internal/app"
)

var update = flag.Bool("update", false, "write the references in docs")

const generated = "`make reference` writes this page from the code.\n"

func TestTheReferencesAreCurrent(t *testing.T) {
	for name, page := range map[string]string{"commands.md": commandReference(), "settings.md": settingsReference(t)} {
		path := "../../docs/reference/" + name
		if *update {
			require.NoError(t, os.WriteFile(path, []byte(page), 0o600))
		}
		stored, err := os.ReadFile(path)
		require.NoError(t, err)
		require.Equal(t, page, string(stored), "run make reference")
	}
}

func tableRow(name, meaning string) string {
	cell := strings.NewReplacer("|", `\|`).Replace
	return fmt.Sprintf("| `%s` | %s |\n", cell(name), cell(meaning))
}

func commandReference() string {
	var page strings.Builder
	options := func(command *kong.Node) {
		var rows []string
		meaning := func(v *kong.Value) string {
			if v.Default == "" || strings.Contains(v.Help, "default") {
				return v.Help
			}
			return v.Help + " The default is `" + v.Default + "`."
		}
		for _, argument := range command.Positional {
			rows = append(rows, tableRow(argument.Summary(), meaning(argument)))
		}
		for _, f := range command.Flags {
			if !f.Hidden && f.Name != "help" {
				rows = append(rows, tableRow(strings.Replace(f.String(), `="`+f.Default+`"`, "="+strings.ToUpper(f.Name), 1), meaning(f.Value)))
			}
		}
		if rows != nil {
			page.WriteString("\n| option | meaning |\n|---|---|\n" + strings.Join(rows, ""))
		}
	}
	root := newParser(&commands{}).Model.Node
	page.WriteString("# Commands\n\n" + generated + "\nEvery command takes these options, before or after its arguments.\n")
	options(root)
	for _, command := range root.Leaves(true) {
		fmt.Fprintf(&page, "\n## %s\n\n%s\n", command.FullPath(), strings.TrimSpace(command.Help+" "+command.Detail))
		options(command)
		fmt.Fprintf(&page, "\n```\n%s\n```\n", strings.Join(examplesOf(command), "\n"))
	}
	return page.String()
}

func settingsReference(t *testing.T) string {
	var page strings.Builder
	page.WriteString("# Settings\n\n" + generated + "\nThey stand in `./tarn.yaml`, or in the file that `--config` names. A dot means nesting, and `${NAME}` in a value reads the\n" +
		"environment. An unknown key is an error.\n\n| setting | meaning |\n|---|---|\n")
	var walk func(prefix string, settings reflect.Value)
	walk = func(prefix string, settings reflect.Value) {
		for _, f := range reflect.VisibleFields(settings.Type()) {
			name, value := prefix+f.Tag.Get("yaml"), settings.FieldByIndex(f.Index)
			switch {
			case f.Anonymous || !f.IsExported():
			case f.Type.Kind() == reflect.Struct:
				walk(name+".", value)
			case f.Type.Kind() == reflect.Map && f.Type.Elem().Kind() == reflect.Struct:
				walk(name+".NAME.", reflect.Zero(f.Type.Elem()))
			default:
				meaning := f.Tag.Get("help")
				require.NotEmpty(t, meaning, "the setting %s needs a help tag", name)
				if !value.IsZero() {
					meaning += " The default is `" + written(value.Interface()) + "`."
				}
				page.WriteString(tableRow(name, meaning))
			}
		}
	}
	walk("", reflect.ValueOf(app.DefaultSettings()))
	return page.String()
}

// written is a value as one would put it in the file.
func written(value any) string {
	const day = app.Duration(24 * time.Hour)
	if d, ok := value.(app.Duration); ok && d%day == 0 {
		return fmt.Sprint(int(d/day), "d")
	} else if ok {
		return time.Duration(d).String()
	}
	return fmt.Sprint(value)
}
