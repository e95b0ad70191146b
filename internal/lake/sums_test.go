package lake

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/storage"
)

func TestARandomNameIsNoChecksum(t *testing.T) {
	l, content := createLake(t, t.TempDir()), []byte("manifest")
	for base, intact := range map[string]bool{
		"snap-xxhog2r5uu5ni3ke5qpqahal5a.avro":                                true,
		"snap-xxhog2r5uu5ni3ke5qpqahal5a-xxh" + contentSum(content) + ".avro": true,
		"xxhog2r5uu5ni3ke5qpqahal5a-xxh" + contentSum(nil) + ".json.gz":       false,
	} {
		name := fileName("t", metadataDir, base)
		require.NoError(t, storage.WriteFile(l.store, name, content))
		_, err := l.readSummed(name)
		require.Equal(t, intact, err == nil, base)
	}
}
