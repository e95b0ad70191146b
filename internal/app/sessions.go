package app

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cespare/xxhash/v2"

	"tarn/internal/state"
)

const (
	// SessionLife is how long a browser stays signed in.
	SessionLife = 30 * 24 * time.Hour
	codeLife    = time.Hour
)

// SignIn trades a read or admin key for a session, which every node of the lake accepts. Its errors are those of Authorize.
func (n *Node) SignIn(ctx context.Context, token string) (session string, err error) {
	key, err := n.keys.Find([]byte(token))
	if err != nil {
		return "", err
	}
	return n.beginSession(ctx, *key)
}

// SignInCode returns a secret that signs in with a key once, within an hour.
func (a *App) SignInCode(ctx context.Context, keyID string) (string, error) {
	return a.lake.DB().IssuePass(ctx, state.SignInCode, keyID, time.Now(), codeLife)
}

// RedeemCode trades a sign-in code for a session.
func (a *App) RedeemCode(ctx context.Context, code string) (session string, err error) {
	key, err := a.lake.DB().KeyOfPass(ctx, state.SignInCode, code, time.Now())
	if err == nil {
		err = a.lake.DB().EndPass(ctx, code)
	}
	if err != nil {
		return "", err
	}
	return a.beginSession(ctx, key)
}

func (a *App) beginSession(ctx context.Context, key state.Key) (string, error) {
	if _, err := ScopeOf(key); err != nil {
		return "", err
	}
	return a.lake.DB().IssuePass(ctx, state.Session, key.ID, time.Now(), SessionLife)
}

// SessionKey returns the key that a session began with, or state.ErrUnknownPass.
func (a *App) SessionKey(ctx context.Context, session string) (state.Key, error) {
	return a.lake.DB().KeyOfPass(ctx, state.Session, session, time.Now())
}

// SignOut ends a session, if it has not ended.
func (a *App) SignOut(ctx context.Context, session string) error {
	if err := a.lake.DB().EndPass(ctx, session); !errors.Is(err, state.ErrUnknownPass) {
		return err
	}
	return nil
}

// SessionCookie differs from lake to lake, since browsers share cookies between the ports of a host.
func (a *App) SessionCookie() string {
	return fmt.Sprintf("tarn_session_%08x", xxhash.Sum64String(a.lake.Root())>>32)
}
