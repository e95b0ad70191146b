package app

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const postTimeout = 15 * time.Second

// outbound follows no redirect, which would take events and secrets to a place that no admin chose.
var outbound = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// post sends a value as JSON, and fails unless the status is 2xx. Its errors quote neither the path nor a header's value.
func (e Endpoint) post(ctx context.Context, client *http.Client, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, postTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.URL, bytes.NewReader(body))
	if err != nil {
		return withoutURL(err)
	}
	request.Header.Set("Content-Type", "application/json")
	for name, value := range e.Headers {
		request.Header.Set(name, value)
	}
	response, err := client.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 64<<10) // so that the connection can be used again
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the answer was status %d", response.StatusCode)
	}
	return nil
}

// plainText keeps chat services from reading a value from an event as a link or a mention.
var plainText = strings.NewReplacer("<", "‹", ">", "›")

// alert posts a message, if the endpoint is set. The details stand under the key about.
func (e Endpoint) alert(ctx context.Context, kind string, firing bool, text, about string, details any) error {
	if e.URL == "" {
		return nil
	}
	message := map[string]any{"alert": kind, "status": "resolved", "text": plainText.Replace(text), about: details}
	if firing {
		message["status"] = "firing"
	}
	return e.post(ctx, outbound, message)
}

func withoutURL(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}
