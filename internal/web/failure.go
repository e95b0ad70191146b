package web

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"tarn/internal/app"
	"tarn/internal/server"
	"tarn/internal/state"
	"tarn/internal/web/format"
)

func invalid(format string, values ...any) error {
	return &app.Refusal{Cause: app.Invalid, Message: fmt.Sprintf(format, values...)}
}

// explain is what a visitor may be told of an error.
func (v *visit) explain(err error) string {
	_, message := v.judge(err)
	return message
}

func (v *visit) judge(err error) (status int, message string) {
	if v.Context().Err() != nil { // the visitor has moved on, which is nothing to log
		err = invalid("the request was cancelled")
	}
	status, message = server.StatusOf(err)
	return status, format.Sentence(message)
}

// A trouble is the data of the error page.
type trouble struct{ Title, Advice, Message string }

var troubles = map[int]trouble{
	http.StatusBadRequest:          {Title: "That did not work", Advice: "Go back and change what you asked for."},
	http.StatusForbidden:           {Title: "Your key does not allow this", Advice: "Sign out, and sign in with a key that has more rights."},
	http.StatusNotFound:            {Title: "Not found", Advice: "It may have been renamed or removed. Check the address, or pick a page from the menu."},
	http.StatusUnprocessableEntity: {Title: "That is too much at once", Advice: "Ask for a shorter range or fewer rows."},
	http.StatusTooManyRequests:     {Title: "The server is busy", Advice: "Try again in a moment."},
	http.StatusGatewayTimeout:      {Title: "That took too long", Advice: "Ask for a shorter range, or try again."},
	http.StatusServiceUnavailable:  {Title: "The data cannot be reached", Advice: "If it goes on, tell whoever runs this server."},
	http.StatusInternalServerError: {Title: "Something went wrong", Advice: "Try again. If it goes on, tell whoever runs this server."},
}

func (v *visit) fail(err error) {
	if errors.Is(err, state.ErrUnknownPass) {
		v.askToSignIn()
		return
	}
	status, message := v.judge(err)
	t := troubles[status]
	t.Message = message
	if v.wantsPart() || v.scripted() && v.Method == http.MethodPost || v.pageWithStatus(status, "error", t.Title, t) != nil {
		http.Error(v.w, message, status)
	}
}

func (v *visit) askToSignIn() {
	switch {
	case v.scripted() || v.Method != http.MethodGet:
		http.Error(v.w, "You are signed out. Reload the page to sign in.", http.StatusUnauthorized)
	case v.URL.Path == "/":
		_ = v.redirect(signInPath, "")
	default:
		_ = v.redirect(signInPath+"?next="+url.QueryEscape(v.URL.RequestURI()), "")
	}
}
