package storage

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"tarn/internal/testenv"
)

func TestCache(t *testing.T) {
	url, proxy := testenv.Bucket(t)
	const files, size = 8, 300_000
	remote, want := newS3(t, url), randomBytes(size)
	for i := range files {
		require.NoError(t, WriteFile(remote, fmt.Sprint("d/", i), want))
	}
	// read goes by the path, as the engine does.
	read := func(c *Cache, name string, e Extent) error {
		f, err := c.OpenPart(t.Context(), name, size)
		if err != nil {
			return err
		}
		defer f.Close()
		if err := f.Fetch(e); err != nil {
			return err
		}
		got, err := os.ReadFile(f.Path())
		if err == nil && (len(got) != size || !bytes.Equal(got[e.Offset:e.End()], want[e.Offset:e.End()])) {
			err = fmt.Errorf("%s has other bytes at %v", name, e)
		}
		return err
	}

	t.Run("only what is lacking is fetched", func(t *testing.T) {
		folder := newDisk(t)
		proxy.Take()
		for _, e := range []Extent{{1000, 50_000}, {0, 100_000}, {70_000, 10}} {
			require.NoError(t, read(NewCache(remote, folder, 1e9), "d/0", e))
		}
		require.EqualValues(t, 100_000, proxy.Take().Bytes)
	})

	t.Run("rivals evict nothing that is read, and keep the limit", func(t *testing.T) {
		const limit = 2 * size
		folder := newDisk(t)
		var rivals errgroup.Group
		for seed := range uint64(6) {
			rivals.Go(func() (err error) {
				c, dice := NewCache(remote, folder, limit), rand.New(rand.NewPCG(seed, 0))
				for i := 0; i < 25 && err == nil; i++ {
					offset := dice.Int64N(size)
					err = read(c, fmt.Sprint("d/", dice.IntN(files)), Extent{offset, 1 + dice.Int64N(size-offset)})
				}
				return errors.Join(err, read(c, fmt.Sprint("d/", seed), Extent{0, size}))
			})
		}
		require.NoError(t, rivals.Wait())
		require.NoError(t, read(NewCache(remote, folder, limit), "d/7", Extent{0, size}))
		entries, err := folder.List("d")
		require.NoError(t, err)
		require.LessOrEqual(t, len(entries), 4)
	})

	for name, harm := range map[string]func(path string) error{
		"a removed copy":   os.Remove,
		"a shortened copy": func(path string) error { return os.Truncate(path, 10) },
		"a removed list":   func(path string) error { return os.Remove(path + rangesSuffix) },
		"a list of noise":  func(path string) error { return os.WriteFile(path+rangesSuffix, randomBytes(100), 0o600) },
		"a replaced copy": func(path string) error {
			return errors.Join(os.WriteFile(path+"~", make([]byte, size), 0o600), os.Rename(path+"~", path))
		},
	} {
		t.Run(name+" is fetched again", func(t *testing.T) {
			c := NewCache(remote, newDisk(t), 1e9)
			require.NoError(t, read(c, "d/0", Extent{0, 2000}))
			require.NoError(t, harm(c.Path("d/0")))
			require.NoError(t, read(c, "d/0", Extent{100, 5000}))
		})
	}

	t.Run("a fetch that broke off leaves nothing to be trusted", func(t *testing.T) {
		t.Setenv("AWS_MAX_ATTEMPTS", "1")
		impatient, err := OpenS3(t.Context(), remote.URL(""))
		require.NoError(t, err)
		c := NewCache(impatient, newDisk(t), 1e9)
		require.NoError(t, read(c, "d/0", Extent{0, 10}))
		f, err := c.OpenPart(t.Context(), "d/0", size)
		require.NoError(t, err)
		proxy.LoseEvery(1) // each answer has half of what is left, so the last byte never comes
		require.ErrorIs(t, f.Fetch(Extent{100, 8}), ErrUnavailable)
		proxy.LoseEvery(0)
		require.Len(t, f.Lacking(Extent{100, 8}), 1)
		require.NoError(t, read(c, "d/0", Extent{100, 8}))
		require.NoError(t, f.Close())
	})

	t.Run("an upload ahead is read at once, and awaited", func(t *testing.T) {
		c := NewCache(remote, newDisk(t), 1e9)
		for name, failure := range map[string]error{"d/new": nil, "d/0": os.ErrExist} {
			w, err := c.CreateAhead(name)
			require.NoError(t, err)
			_, err = w.Write([]byte("ahead"))
			require.NoError(t, errors.Join(err, w.Close()))
			require.Equal(t, "ahead", content(t, c, name))
			require.ErrorIs(t, c.Await(name), failure)
		}
		require.Equal(t, "ahead", content(t, remote, "d/new"))
	})
}
