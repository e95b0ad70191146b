package erase

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
)

// request is the ids of an erasure. It is stored, encrypted, until the erasure is finished, since by then the links
// that led to them are gone.
type request struct {
	Users  []string `json:"users"`
	Linked []string `json:"linked"`
}

// join adds another's ids, and reports whether any was new.
func (r *request) join(other request) bool {
	before := len(r.Users) + len(r.Linked)
	r.Users = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Users, other.Users))))
	r.Linked = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Linked, other.Linked))))
	return len(r.Users)+len(r.Linked) > before
}

func (e *Eraser) cipher(ctx context.Context) (cipher.AEAD, error) {
	key, err := e.Lake.Privacy().Key(ctx, "unfinished erasures")
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

func (e *Eraser) store(ctx context.Context, r request) error {
	aead, err := e.cipher(ctx)
	if err != nil {
		return err
	}
	plain, _ := json.Marshal(r) // it is text
	return e.Lake.DB().BeginForgetting(ctx, base64.StdEncoding.EncodeToString(aead.Seal(nil, nil, plain, nil)))
}

// unfinished joins the stored requests, and names them.
func (e *Eraser) unfinished(ctx context.Context) (all request, ids []string, err error) {
	stored, err := e.Lake.DB().Forgetting(ctx)
	if err != nil || len(stored) == 0 {
		return all, nil, err
	}
	aead, err := e.cipher(ctx)
	if err != nil {
		return all, nil, err
	}
	for id, text := range stored {
		var r request
		sealed, _ := base64.StdEncoding.DecodeString(text) // damage fails the next check
		plain, err := aead.Open(nil, nil, sealed, nil)
		if err == nil {
			err = json.Unmarshal(plain, &r)
		}
		if err != nil {
			return all, nil, fmt.Errorf("the unfinished erasure %s in tarn_forgetting is damaged: %w", id, err)
		}
		all.join(r)
		ids = append(ids, id)
	}
	return all, ids, nil
}
