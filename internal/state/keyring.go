package state

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

const (
	// keyRefresh is about how long a revoked key goes on working.
	keyRefresh = 500 * time.Millisecond
	// keyPause separates two reads of the keys, however many unknown ones are presented.
	keyPause = 25 * time.Millisecond
	// keyTimeout bounds one read, and with it the wait of an unknown key.
	keyTimeout = 5 * time.Second
)

// ErrUnknownKey says that a token belongs to no key, or to a revoked one.
var ErrUnknownKey = errors.New("unknown or revoked key")

// Keyring holds all live keys in memory. While the database is down it goes on with those it has.
type Keyring struct {
	list    func(context.Context) ([]Key, error)
	keys    atomic.Pointer[map[string]*Key] // by hash
	next    atomic.Pointer[keyRead]
	wanted  chan struct{}
	stop    context.CancelFunc
	stopped chan struct{}
}

// A keyRead is one read of the keys, shared by all who missed before it began.
type keyRead struct {
	done chan struct{}
	err  error
}

// NewKeyring keeps the keys that list, such as DB.Keys, returns, until Close.
func NewKeyring(ctx context.Context, list func(context.Context) ([]Key, error)) (*Keyring, error) {
	r := &Keyring{list: list, wanted: make(chan struct{}, 1), stopped: make(chan struct{})}
	if err := r.read(ctx); err != nil {
		return nil, err
	}
	r.next.Store(&keyRead{done: make(chan struct{})})
	ctx, r.stop = context.WithCancel(context.WithoutCancel(ctx)) // a draining server still needs its keys
	go r.run(ctx)
	return r, nil
}

func (r *Keyring) read(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, keyTimeout)
	defer cancel()
	all, err := r.list(ctx)
	if err != nil {
		return fmt.Errorf("read the keys: %w", err)
	}
	live := make(map[string]*Key, len(all))
	for _, key := range all {
		if key.Revoked.IsZero() {
			live[key.hash] = &key
		}
	}
	r.keys.Store(&live)
	return nil
}

func (r *Keyring) run(ctx context.Context) {
	defer close(r.stopped)
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.wanted:
		case <-time.After(keyRefresh):
		}
		read := r.next.Swap(&keyRead{done: make(chan struct{})})
		read.err = r.read(ctx)
		close(read.done)
		time.Sleep(keyPause)
	}
}

// Find returns the key of a token, which the caller must not change. A token that it does not know waits for the
// next read, so a new key works at once. Any error but ErrUnknownKey means that it could not find out.
func (r *Keyring) Find(token []byte) (*Key, error) {
	hash := hashToken(token)
	if key := (*r.keys.Load())[string(hash[:])]; key != nil {
		return key, nil
	}
	read := r.next.Load()
	select {
	case r.wanted <- struct{}{}:
	default:
	}
	select {
	case <-read.done:
	case <-r.stopped:
		return nil, errors.New("the keyring is closed")
	}
	if key := (*r.keys.Load())[string(hash[:])]; key != nil {
		return key, nil
	}
	if read.err != nil {
		return nil, read.err
	}
	return nil, ErrUnknownKey
}

// Close stops reading the keys.
func (r *Keyring) Close() {
	r.stop()
	<-r.stopped
}
