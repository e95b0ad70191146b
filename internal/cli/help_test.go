package cli

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEveryCommandHasAnExampleThatParses(t *testing.T) {
	shown := 0
	for _, command := range newParser(&commands{}).Model.Leaves(true) {
		lines := examplesOf(command)
		require.NotEmpty(t, lines, "add an example of %s to examples.txt", command.FullPath())
		for _, line := range lines {
			line, _, _ = strings.Cut(line, " > ~")
			out, err := exec.CommandContext(t.Context(), "sh", "-c", `tarn() { printf '%s\n' "$@"; }; `+line).Output()
			require.NoError(t, err, line)
			parsed, err := newParser(&commands{}).Parse(strings.Split(strings.TrimSpace(string(out)), "\n"))
			require.NoError(t, err, line)
			require.Equal(t, command.FullPath(), parsed.Selected().FullPath())
			shown++
		}
	}
	require.Equal(t, strings.Count(examples, "\n"), shown, "some example belongs to no command")
}
