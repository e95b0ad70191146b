package lake

import (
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
