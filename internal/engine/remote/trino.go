package remote

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"tarn/internal/engine"
)

// trino speaks the client protocol: a POST of the text, and then a GET of each page that the one before names.
type trino struct {
	server                url.URL
	user, password, token string
	client                *http.Client
}

const (
	// pageTime is far above the second for which Trino holds a request back.
	pageTime     = 2 * time.Minute
	pageAttempts = 6
)

func (e *Engine) useTrino(u *url.URL) error {
	if u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.Trim(u.Path, "/") != "" || u.Fragment != "" {
		return errors.New("must be a URL such as https://user:password@host:8443?catalog=tarn")
	}
	t := &trino{server: url.URL{Scheme: u.Scheme, Host: u.Host}, user: cmp.Or(u.User.Username(), "tarn")}
	t.password, _ = u.User.Password()
	e.catalog, e.schema, e.run = "tarn", "tarn", t.run
	var authority string
	if err := options(u, map[string]*string{"catalog": &e.catalog, "schema": &e.schema, "token": &t.token, "ca": &authority}); err != nil {
		return err
	}
	if t.password+t.token != "" && u.Scheme != "https" {
		return errors.New("has a password or a token, which needs https")
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = 16
	if authority != "" {
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if pem, err := os.ReadFile(authority); err != nil || !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
			return errors.New("has a ca that is no PEM file of certificates")
		}
	}
	t.client = &http.Client{Transport: transport, Timeout: pageTime, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return nil
}

type trinoPage struct {
	ID      string `json:"id"`
	NextURI string `json:"nextUri"`
	Columns []struct {
		Name      string    `json:"name"`
		Signature signature `json:"typeSignature"`
	} `json:"columns"`
	Data  [][]json.RawMessage `json:"data"`
	Stats struct {
		BytesRead int64 `json:"physicalInputBytes"`
	} `json:"stats"`
	Error *struct {
		Message string `json:"message"`
		Name    string `json:"errorName"`
		Type    string `json:"errorType"`
	} `json:"error"`
}

// passingErrors are those of a cluster that is busy, or loses a node.
var passingErrors = strings.Fields(`SERVER_STARTING_UP SERVER_SHUTTING_DOWN NO_NODES_AVAILABLE QUERY_QUEUE_FULL CLUSTER_OUT_OF_MEMORY
	TOO_MANY_REQUESTS_FAILED REMOTE_TASK_ERROR REMOTE_TASK_MISMATCH REMOTE_HOST_GONE PAGE_TRANSPORT_ERROR PAGE_TRANSPORT_TIMEOUT`)

func (t *trino) run(ctx context.Context, q Query, sink Sink) (Stats, error) {
	var (
		columns []Column
		cells   []engine.Cell
		next    string
	)
	defer func() { t.cancel(ctx, next) }()
	page, err := t.fetch(ctx, http.MethodPost, "/v1/statement", q)
	for ; err == nil; page, err = t.fetch(ctx, http.MethodGet, next, Query{Zone: q.Zone}) {
		next = page.NextURI
		if f := page.Error; f != nil {
			passing := slices.Contains(passingErrors, f.Name)
			return Stats{}, &Error{Trino, cmp.Or(f.Message, f.Name), f.Type == "USER_ERROR" || f.Type == "INSUFFICIENT_RESOURCES", passing, passing}
		}
		if columns == nil && page.Columns != nil {
			for _, c := range page.Columns {
				columns = append(columns, Column{c.Name, c.Signature.Type})
			}
			if err := sink.Begin(columns); err != nil {
				return Stats{}, err
			}
		}
		for _, row := range page.Data {
			if cells = cells[:0]; len(row) != len(columns) {
				return Stats{}, &Error{Engine: Trino, Message: "a row does not fit the columns"}
			}
			for i, value := range row {
				cells = append(cells, columns[i].Type.cellOfJSON(value, q.Zone))
			}
			if err := sink.Row(cells); err != nil {
				return Stats{}, err
			}
		}
		if next == "" {
			return Stats{BytesRead: page.Stats.BytesRead}, nil
		}
	}
	return Stats{}, err
}

// fetch may ask again, since a query starts only with its first GET, and Trino keeps a page until the next is asked for.
func (t *trino) fetch(ctx context.Context, method, address string, q Query) (*trinoPage, error) {
	return backoff.Retry(ctx, func() (*trinoPage, error) {
		response, err := t.send(ctx, method, address, q)
		if failure, ok := errors.AsType[*url.Error](err); ok {
			err = failure.Err
		}
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
			return nil, backoff.Permanent(&Error{Engine: Trino, Message: err.Error()})
		} else if err != nil {
			return nil, &Error{Engine: Trino, Message: err.Error(), Down: true}
		}
		defer response.Body.Close()
		fault := &Error{Engine: Trino, Message: "it answered " + response.Status}
		switch response.StatusCode {
		case http.StatusOK:
			return readPage(response.Body)
		case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
			fault.Down = true
			return nil, fault
		case http.StatusUnauthorized, http.StatusForbidden:
			fault.Message += ": check the user and the password or token"
		case http.StatusNotFound, http.StatusGone: // a coordinator that has started anew knows no query
			fault.passing = method == http.MethodGet
		}
		return nil, backoff.Permanent(fault)
	}, pauses(), backoff.WithMaxTries(pageAttempts))
}

func readPage(body io.Reader) (*trinoPage, error) {
	content, err := io.ReadAll(body)
	if err != nil {
		return nil, &Error{Engine: Trino, Message: err.Error()}
	}
	var page trinoPage
	if json.Unmarshal(content, &page) != nil || page.ID == "" {
		return nil, backoff.Permanent(&Error{Engine: Trino, Message: "the answer is not Trino's"})
	}
	return &page, nil
}

// send takes only the path of an address, so that the credentials reach no other host.
func (t *trino) send(ctx context.Context, method, address string, q Query) (*http.Response, error) {
	target, err := url.Parse(address)
	if err != nil {
		return nil, fmt.Errorf("it named a page that cannot be asked for: %w", errors.Unwrap(err))
	}
	target.Scheme, target.Host, target.User = t.server.Scheme, t.server.Host, nil
	request, err := http.NewRequestWithContext(ctx, method, target.String(), strings.NewReader(q.SQL))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{
		"Content-Type": {"text/plain; charset=utf-8"}, "X-Trino-Source": {"tarn"}, "X-Trino-Time-Zone": {q.Zone.String()},
		"X-Trino-Client-Capabilities": {"PARAMETRIC_DATETIME"}, // or times would be rounded to milliseconds
	}
	if t.token != "" {
		request.Header.Set("Authorization", "Bearer "+t.token)
	} else if request.Header.Set("X-Trino-User", t.user); t.password != "" {
		request.SetBasicAuth(t.user, t.password)
	}
	return t.client.Do(request)
}

// cancel is a courtesy: Trino ends a query that nobody asks about, but only after minutes.
func (t *trino) cancel(ctx context.Context, next string) {
	if next == "" {
		return
	}
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), farewell)
	defer stop()
	if response, err := t.send(ctx, http.MethodDelete, next, Query{Zone: time.UTC}); err == nil {
		response.Body.Close()
	}
}

// signature is a type as the protocol spells it.
type signature struct{ Type Type }

func (s *signature) UnmarshalJSON(content []byte) error {
	var spelled struct {
		Name      string `json:"rawType"`
		Arguments []struct {
			Kind  string          `json:"kind"`
			Value json.RawMessage `json:"value"`
		} `json:"arguments"`
	}
	err := json.Unmarshal(content, &spelled)
	s.Type.Name = spelled.Name
	for _, argument := range spelled.Arguments {
		var size int64
		var part struct {
			Field     struct{ Name string } `json:"fieldName"`
			Signature signature             `json:"typeSignature"`
		}
		switch argument.Kind {
		case "LONG":
			err = cmp.Or(err, json.Unmarshal(argument.Value, &size))
			s.Type.Sizes = append(s.Type.Sizes, size)
			continue
		case "TYPE":
			err = cmp.Or(err, json.Unmarshal(argument.Value, &part.Signature))
		default:
			err = cmp.Or(err, json.Unmarshal(argument.Value, &part))
		}
		s.Type.Parts = append(s.Type.Parts, Column{part.Field.Name, part.Signature.Type})
	}
	return err
}
