package storage

import (
	"errors"
	"io/fs"
)

// Ask leaves a request for whichever process looks for one under that name. It waits there until it is withdrawn.
func Ask(store Store, name string) error {
	if err := WriteFile(store, name, nil); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// Asked reports whether a request waits.
func Asked(store Store, name string) bool {
	r, err := store.Open(name)
	if err == nil {
		_ = r.Close() // it is empty
	}
	return err == nil
}

// Withdraw removes a request, if it is still there.
func Withdraw(store Store, name string) error {
	return ignoreMissing(store.Remove(name))
}
