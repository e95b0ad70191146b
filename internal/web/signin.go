package web

import (
	"errors"
	"net/http"
	"strings"

	"tarn/internal/app"
	"tarn/internal/state"
)

const signInPath = "/sign-in"

// SignInLink signs a browser in with a code from app.SignInCode. The code is in the fragment, which reaches no log.
func SignInLink(serverURL, code string) string { return serverURL + signInPath + "#code=" + code }

func init() {
	handle("GET "+signInPath, app.Anyone, func(v *visit) error { return showSignIn(v, http.StatusOK, "") })
	handle("POST "+signInPath, app.Anyone, signIn)
	handle("POST /sign-out", app.Anyone, signOut)
}

func (v *visit) session() string {
	cookie, err := v.Cookie(v.Node.SessionCookie())
	if err != nil {
		return ""
	}
	return cookie.Value
}

// admit finds the visitor's key, and refuses one that is not enough.
func (v *visit) admit(needs app.Access) error {
	if needs == app.Anyone {
		return nil
	}
	key, err := v.Node.SessionKey(v.Context(), v.session())
	if err != nil {
		return err
	}
	if v.Scope, err = app.ScopeOf(key); err != nil {
		return err
	}
	v.Key = key
	return needs.Check(v.Scope)
}

func (v *visit) setSession(session string, seconds int) {
	http.SetCookie(v.w, &http.Cookie{
		Name: v.Node.SessionCookie(), Value: session, Path: "/", MaxAge: seconds,
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: v.secure(),
	})
}

func showSignIn(v *visit, status int, problem string) error {
	return v.pageWithStatus(status, "signin", "Sign in", struct{ Next, Problem string }{v.FormValue("next"), problem})
}

func signIn(v *visit) (err error) {
	var session string
	if code := v.PostFormValue("code"); code != "" {
		session, err = v.Node.RedeemCode(v.Context(), code)
	} else {
		session, err = v.Node.SignIn(v.Context(), strings.TrimSpace(v.PostFormValue("key")))
	}
	switch {
	case errors.Is(err, state.ErrUnknownPass):
		if v.admit(app.AnyReader) == nil { // the same browser has opened its link again
			return v.redirect(v.FormValue("next"), "")
		}
		return showSignIn(v, http.StatusForbidden, "This link has been used, or has expired. Sign in with a key.")
	case errors.Is(err, state.ErrUnknownKey):
		return showSignIn(v, http.StatusForbidden, "This key is unknown or revoked. Check that you copied all of it.")
	case errors.Is(err, app.ErrWriteKey):
		return showSignIn(v, http.StatusForbidden, "This is a write key, which only sends events. Use a read or admin key.")
	case err == nil:
		err = v.Node.SignOut(v.Context(), v.session())
	}
	if err != nil {
		return err
	}
	v.setSession(session, int(app.SessionLife.Seconds()))
	return v.redirect(v.FormValue("next"), "")
}

func signOut(v *visit) error {
	if err := v.Node.SignOut(v.Context(), v.session()); err != nil {
		return err
	}
	v.setSession("", -1)
	return v.redirect(signInPath, "")
}
