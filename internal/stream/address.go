package stream

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	kafkaScheme   = "kafka"
	kinesisScheme = "kinesis"
)

// Address is the parsed URL of a Kafka topic or a Kinesis stream.
type Address struct {
	// Password must not be shown.
	Password string

	scheme, name, user string
	brokers            []string
	options            url.Values
}

var (
	streamName = regexp.MustCompile(`^[\w.-]+$`)
	hostName   = regexp.MustCompile(`^[\w.:-]+$`)

	errAddress = errors.New("expected a URL such as kafka://user:password@broker:9092/topic or kinesis://name")
)

// IsAddress reports whether a path is meant to name a topic or a stream.
func IsAddress(path string) bool {
	return strings.HasPrefix(path, kafkaScheme+"://") || strings.HasPrefix(path, kinesisScheme+"://")
}

// ParseAddress quotes nothing in its errors, since any part of a malformed URL may be the password. It does not use
// net/url, which takes neither a list of hosts nor the slashes that generated passwords have.
func ParseAddress(text string) (a Address, err error) {
	if !IsAddress(text) {
		return a, errAddress
	}
	a.scheme, text, _ = strings.Cut(text, "://")
	if at := strings.LastIndexByte(text, '@'); at >= 0 && a.scheme == kafkaScheme {
		user, password, _ := strings.Cut(text[:at], ":")
		a.user, a.Password, text = unescape(user), unescape(password), text[at+1:]
	}
	a.name, text, _ = strings.Cut(text, "?")
	if a.options, err = url.ParseQuery(text); err != nil {
		return a, errAddress
	}
	known := []string{"region"}
	if a.scheme == kafkaScheme {
		known = []string{"tls", "ca", "cert", "key", "sasl"}
		text, a.name, _ = strings.Cut(a.name, "/")
		for broker := range strings.SplitSeq(text, ",") {
			host, port, err := net.SplitHostPort(broker)
			if err != nil {
				host, port = broker, "9092"
			}
			if _, err := strconv.ParseUint(port, 10, 16); err != nil || !hostName.MatchString(host) {
				return a, errAddress
			}
			a.brokers = append(a.brokers, net.JoinHostPort(host, port))
		}
	}
	if !streamName.MatchString(a.name) {
		return a, errAddress
	}
	for option := range a.options {
		if !slices.Contains(known, option) {
			return a, fmt.Errorf("the URL has an unknown option: %s takes %s", a.scheme, strings.Join(known, ", "))
		}
	}
	return a, a.checkSecurity()
}

func (a Address) checkSecurity() error {
	switch mechanism := a.options.Get("sasl"); {
	case !slices.Contains([]string{"", "true", "false"}, a.options.Get("tls")):
		return errors.New("tls must be true or false")
	case a.options.Has("cert") != a.options.Has("key"):
		return errors.New("a client certificate needs both cert and key")
	case !slices.Contains([]string{"", "plain", "scram-sha-256", "scram-sha-512", "aws-msk-iam"}, mechanism):
		return errors.New("sasl must be plain, scram-sha-256, scram-sha-512 or aws-msk-iam")
	case (a.user == "") != (a.Password == ""), a.user == "" && mechanism != "" && mechanism != "aws-msk-iam":
		return errors.New("signing in needs both a user and a password, as in kafka://user:password@broker:9092/topic")
	}
	return nil
}

func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// String leaves out the credentials and the options.
func (a Address) String() string {
	if a.scheme == kinesisScheme {
		return kinesisScheme + "://" + a.name
	}
	return kafkaScheme + "://" + strings.Join(a.brokers, ",") + "/" + a.name
}
