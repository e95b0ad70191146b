package storage

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func content(t *testing.T, s Store, name string) string {
	t.Helper()
	b, err := ReadFile(s, name)
	require.NoError(t, err)
	return string(b)
}

var localContract = map[string]func(*testing.T, Local){
	"missing files": func(t *testing.T, s Local) {
		for _, err := range []error{s.Remove("none"), s.Rename("none", "other"), s.Harden("none", 0)} {
			require.ErrorIs(t, err, fs.ErrNotExist)
		}
	},
	"a reader sees appends and outlives the name": func(t *testing.T, s Local) {
		w, err := s.Create("log")
		require.NoError(t, err)
		r, err := s.Open("log")
		require.NoError(t, err)
		_, err = w.Write([]byte("later"))
		require.NoError(t, errors.Join(err, w.Close(), s.Remove("log")))
		got := make([]byte, 4)
		_, err = r.ReadAt(got, 1)
		require.NoError(t, errors.Join(err, r.Close()))
		require.Equal(t, "ater", string(got))
		require.Zero(t, r.Size())
	},
	"renaming replaces and hardening changes nothing": func(t *testing.T, s Local) {
		long := strings.Repeat("0123456789", 10_000)
		require.NoError(t, errors.Join(WriteFile(s, "a", []byte(long)), WriteFile(s, "b", nil), s.Rename("a", "b"), s.Harden("b", 7)))
		require.Equal(t, long, content(t, s, "b"))
		require.ErrorIs(t, s.Remove("a"), fs.ErrNotExist)
	},
	"a lock has one holder": func(t *testing.T, s Local) {
		for range 2 {
			lock, err := s.Lock("dir/lock")
			require.NoError(t, err)
			_, err = s.Lock("dir/lock")
			require.ErrorIs(t, err, ErrLocked)
			require.NoError(t, lock.Close())
		}
	},
}

func TestLocalContract(t *testing.T) {
	for name, check := range localContract {
		t.Run("memory/"+name, func(t *testing.T) { check(t, NewMemory()) })
		t.Run("disk/"+name, func(t *testing.T) {
			disk, err := NewDisk(t.TempDir())
			require.NoError(t, err)
			check(t, disk)
		})
	}
}

func TestPowerCutKeepsWhatWasSynced(t *testing.T) {
	outcomes := map[string]bool{}
	for seed := range uint64(50) {
		m := NewMemory()
		w, err := m.Create("f")
		require.NoError(t, err)
		_, _ = w.Write([]byte("ab"))
		require.NoError(t, w.Sync())
		_, _ = w.Write([]byte("c"))
		outcomes[content(t, m.Kill().PowerCut(rand.New(rand.NewPCG(seed, 0))), "f")] = true
		require.ErrorIs(t, w.Sync(), ErrCrashed)
	}
	require.Equal(t, map[string]bool{"ab": true, "ab\x00": true, "abc": true}, outcomes)
}

func TestOnlyHardenMakesUpForAFailedSync(t *testing.T) {
	for want, harden := range map[string]bool{"ab": true, "\x00\x00": false} {
		m := NewMemory()
		w, err := m.Create("f")
		require.NoError(t, err)
		_, _ = w.Write([]byte("ab"))
		m.Inject(func(Op, string) error { return errors.New("injected") })
		require.Error(t, w.Sync())
		m.Inject(nil)
		require.NoError(t, w.Sync())
		if harden {
			require.NoError(t, m.Harden("f", 0))
		}
		require.Equal(t, want, content(t, m.PowerCut(rand.New(rand.NewPCG(1, 0))), "f"))
	}
}
