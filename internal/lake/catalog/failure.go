package catalog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/apache/iceberg-go/catalog/rest"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
)

// failure is an outside catalog's error. It names the setting, and hides the secrets that a server may quote.
type failure struct {
	address *address
	cause   error
}

func (f failure) Unwrap() error { return f.cause }

func (f failure) Error() string {
	text := f.cause.Error()
	for _, secret := range f.address.secrets {
		text = strings.ReplaceAll(text, secret, "***")
	}
	return "catalog " + f.address.String() + ": " + text
}

// isPassing reports whether an error says that the catalog is down or busy, and not that it refuses.
func isPassing(err error) bool {
	for _, passing := range []error{
		context.DeadlineExceeded, io.EOF, io.ErrUnexpectedEOF, rest.ErrServerError, rest.ErrCommitStateUnknown, errBusy,
	} {
		if errors.Is(err, passing) {
			return true
		}
	}
	return errors.As(err, new(*net.OpError)) || errors.As(err, new(*retry.MaxAttemptsError))
}

var errBusy = errors.New("it is busy")

// transport explains the answers of a throttle, a gateway or another server, which have no body that the library could read.
type transport struct{}

func (transport) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	switch status, kind := response.StatusCode, response.Header.Get("Content-Type"); {
	case status == http.StatusTooManyRequests || status >= http.StatusBadGateway:
		err = fmt.Errorf("%w (%s)", errBusy, response.Status)
	case status >= http.StatusBadRequest && (strings.Contains(kind, "html") || strings.Contains(kind, "xml")):
		err = fmt.Errorf("it answers %s, and not as an Iceberg REST catalog does", response.Status)
	default:
		return response, nil
	}
	_ = response.Body.Close() // the status says all
	return nil, err
}
