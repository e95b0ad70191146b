package stream

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"

	"github.com/twmb/franz-go/pkg/kgo"
	mskiam "github.com/twmb/franz-go/pkg/sasl/aws"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// kafkaSecurity turns TLS on with any credential, so that none is sent in the clear unless the URL says so.
func kafkaSecurity(a Address, needs Needs) (options []kgo.Opt, err error) {
	switch mechanism := a.options.Get("sasl"); {
	case mechanism == "aws-msk-iam":
		options = append(options, kgo.SASL(mskiam.ManagedStreamingIAM(func(ctx context.Context) (mskiam.Auth, error) {
			settings, err := needs.AWS(ctx)
			if err != nil {
				return mskiam.Auth{}, err
			}
			c, err := settings.Credentials.Retrieve(ctx)
			return mskiam.Auth{AccessKey: c.AccessKeyID, SecretKey: c.SecretAccessKey, SessionToken: c.SessionToken}, err
		})))
	case mechanism == "scram-sha-256":
		options = append(options, kgo.SASL(scram.Auth{User: a.user, Pass: a.Password}.AsSha256Mechanism()))
	case mechanism == "scram-sha-512":
		options = append(options, kgo.SASL(scram.Auth{User: a.user, Pass: a.Password}.AsSha512Mechanism()))
	case a.user != "":
		options = append(options, kgo.SASL(plain.Auth{User: a.user, Pass: a.Password}.AsMechanism()))
	}
	if choice := a.options.Get("tls"); choice == "false" || choice == "" && len(options) == 0 && !a.options.Has("ca") && !a.options.Has("cert") {
		return options, nil
	}
	config := &tls.Config{}
	if a.options.Has("ca") {
		authorities, err := os.ReadFile(a.options.Get("ca"))
		if err != nil {
			return nil, fmt.Errorf("ca: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, errors.New("ca names a file without a PEM certificate")
		}
	}
	if a.options.Has("cert") {
		pair, err := tls.LoadX509KeyPair(a.options.Get("cert"), a.options.Get("key"))
		if err != nil {
			return nil, fmt.Errorf("cert and key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return append(options, kgo.DialTLSConfig(config)), nil
}
