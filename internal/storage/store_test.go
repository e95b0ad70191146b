package storage

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"tarn/internal/testenv"
)

func randomBytes(size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(content)
	return content
}

var storeContract = map[string]func(*testing.T, Store){
	"a name is made once": func(t *testing.T, s Store) {
		require.NoError(t, WriteFile(s, "a/b/c", []byte("first")))
		require.ErrorIs(t, WriteFile(s, "a/b/c", []byte("second")), fs.ErrExist)
		require.Equal(t, "first", content(t, s, "a/b/c"))
	},
	"missing files": func(t *testing.T, s Store) {
		require.NoError(t, WriteFile(s, "gone", []byte("x")))
		require.NoError(t, s.Remove("gone"))
		for _, name := range []string{"none", "gone"} {
			_, err := s.Open(name)
			require.ErrorIs(t, err, fs.ErrNotExist)
			require.NoError(t, Withdraw(s, name))
			entries, err := s.List(name)
			require.NoError(t, err)
			require.Empty(t, entries)
		}
	},
	"names stay inside": func(t *testing.T, s Store) {
		require.Error(t, WriteFile(s, "../outside", nil))
	},
	"a listing is deep and sorted": func(t *testing.T, s Store) {
		for _, name := range []string{"d/z", "d/a/b +%é", "d/gone", "dd/x"} {
			require.NoError(t, WriteFile(s, name, []byte("12345")))
		}
		require.NoError(t, s.Remove("d/gone"))
		entries, err := s.List("d")
		require.NoError(t, err)
		require.Len(t, entries, 2)
		require.Equal(t, []any{"d/a/b +%é", int64(5), "d/z"}, []any{entries[0].Name, entries[0].Size, entries[1].Name})
	},
	"files of any size are read at any offset": func(t *testing.T, s Store) {
		for _, size := range []int{0, 1, 2*pieceBytes + 3} {
			name, want := fmt.Sprint(size), randomBytes(size)
			require.NoError(t, WriteFile(s, name, want))
			r, err := s.Open(name)
			require.NoError(t, err)
			require.EqualValues(t, size, r.Size())
			for _, offset := range []int{size / 3, 0} {
				got := make([]byte, size+1)
				n, err := r.ReadAt(got, int64(offset))
				require.ErrorIs(t, err, io.EOF)
				require.True(t, bytes.Equal(want[offset:], got[:n]))
			}
			require.NoError(t, r.Close())
		}
	},
}

func newDisk(t *testing.T) *Disk {
	disk, err := NewDisk(t.TempDir())
	require.NoError(t, err)
	return disk
}

func newS3(t *testing.T, url string) *S3 {
	s, err := OpenS3(t.Context(), url+"/"+fmt.Sprint(rand.Int()))
	require.NoError(t, err)
	return s
}

func checkContract(t *testing.T, kind string, newStore func(*testing.T) Store) {
	for name, check := range storeContract {
		t.Run(kind+"/"+name, func(t *testing.T) { check(t, newStore(t)) })
	}
}

func TestStoreContract(t *testing.T) {
	checkContract(t, "memory", func(*testing.T) Store { return NewMemory() })
	checkContract(t, "disk", func(t *testing.T) Store { return newDisk(t) })
}

// A lost answer leaves open whether a write happened, and cuts a download short.
func TestStoreContractOnAStrugglingS3(t *testing.T) {
	url, proxy := testenv.Bucket(t)
	proxy.FailEvery(5)
	proxy.LoseEvery(5)
	checkContract(t, "s3", func(t *testing.T) Store { return newS3(t, url) })
	checkContract(t, "cache", func(t *testing.T) Store { return NewCache(newS3(t, url), newDisk(t), 1e9) })
	checkContract(t, "cache without room", func(t *testing.T) Store { return NewCache(newS3(t, url), newDisk(t), 1) })

	t.Run("a third of many requests fail", func(t *testing.T) {
		testenv.Long(t)
		proxy.FailEvery(3)
		proxy.LoseEvery(0)
		proxy.Take()
		const files = 1100 // more than a page of a list, and than the SDK's quota has retries for
		s := newS3(t, url)
		var writers errgroup.Group
		for i := range files {
			writers.Go(func() error { return WriteFile(s, fmt.Sprint("many/", i), nil) })
		}
		require.NoError(t, writers.Wait())
		entries, err := s.List("many")
		require.NoError(t, err)
		require.Len(t, entries, files)
		require.LessOrEqual(t, proxy.Take().MostAtOnce, Requests)
	})

	t.Run("a replaced file is not read half and half", func(t *testing.T) {
		s := newS3(t, url)
		require.NoError(t, WriteFile(s, "f", randomBytes(pieceBytes+1)))
		r, err := s.Open("f")
		require.NoError(t, err)
		upload, err := s.NewUpload()
		require.NoError(t, err)
		defer upload.Close()
		_, err = upload.Write(randomBytes(pieceBytes + 2))
		require.NoError(t, err)
		require.NoError(t, upload.Replace("f"))
		_, err = r.ReadAt(make([]byte, 1), pieceBytes)
		require.ErrorIs(t, err, ErrChanged)
	})

	t.Run("a missing bucket is no missing file", func(t *testing.T) {
		_, err := newS3(t, "s3://no-such-bucket").Open("f")
		require.ErrorContains(t, err, "there is no bucket")
		require.NotErrorIs(t, err, fs.ErrNotExist)
	})
}
