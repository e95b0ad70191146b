package lake

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAFollowedTableHasTheFilesOfOneReadAnew(t *testing.T) {
	dir, dice := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	l, follower := createLake(t, dir), createLake(t, dir)
	describe := func(files []*File) (lines []string) {
		for _, f := range files {
			lines = append(lines, fmt.Sprint(f.Name, f.Partition, f.Sequence, f.LiveRows()))
		}
		return lines
	}
	table := commitChange(t, l, Change{Def: numbersDef(), Add: []*File{writeNumbers(t, l, 0, Origin{}, 1, 2)}})
	for range 60 {
		change := Change{Add: []*File{writeNumbers(t, l, dice.Int32N(4), Origin{}, 1, 2)}}
		switch some := table.Files[dice.IntN(len(table.Files))]; {
		case dice.IntN(3) == 0:
			change.Remove = []*File{some}
		case dice.IntN(5) == 0 && some.Deletes == nil:
			deletes, err := table.WriteDeletes(some, []int64{0})
			require.NoError(t, err)
			change.Add = append(change.Add, deletes)
		}
		table = commitChange(t, l, change)
		anew, err := l.readTable(table.Name, table.pointer, nil)
		require.NoError(t, err)
		require.Equal(t, describe(anew.Files), describe(table.Files))
		if dice.IntN(3) == 0 { // so it skips some states
			followed, err := follower.Table(t.Context(), table.Name)
			require.NoError(t, err)
			require.Equal(t, describe(anew.Files), describe(followed.Files))
		}
	}
}
