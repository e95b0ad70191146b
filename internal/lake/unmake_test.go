package lake

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/state"
)

func TestUnmakeLeavesWhatAnotherUsesOrHasStored(t *testing.T) {
	for _, stores := range []bool{false, true} {
		dir := filepath.Join(t.TempDir(), "lake")
		maker, err := Create(t.Context(), dir)
		require.NoError(t, err)
		other, err := Create(t.Context(), dir)
		require.NoError(t, err)
		if stores {
			_, err = other.DB().CreateKey(t.Context(), state.ReadRole, "", "")
			require.NoError(t, err)
			require.NoError(t, other.Close())
		} else {
			defer other.Close()
		}
		require.NoError(t, maker.Unmake(t.Context()))
		require.NoError(t, maker.Close())
		require.FileExists(t, filepath.Join(dir, databaseName))
	}
}

func TestUnmakeLeavesAFileThatHasComeSince(t *testing.T) {
	l, err := Create(t.Context(), t.TempDir())
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(l.Path("mine.txt"), nil, 0o600))
	require.NoError(t, l.Unmake(t.Context()))
	require.NoError(t, l.Close())
	require.FileExists(t, l.Path("mine.txt"))
}
