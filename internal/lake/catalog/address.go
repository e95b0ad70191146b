package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/catalog/glue"
	"github.com/apache/iceberg-go/catalog/rest"
	"github.com/apache/iceberg-go/table"

	"tarn/internal/storage"
)

const glueScheme = "glue"

// address is the setting catalog, when it names an outside one.
type address struct {
	url       url.URL // without user and options
	namespace string
	options   map[string]string
	// credential is OAuth's CLIENT:SECRET.
	credential string
	secrets    []string
}

var (
	glueOptions   = []string{"id", "region"}
	restOptions   = []string{"namespace", "oauth", "prefix", "region", "scope", "sigv4", "token", "warehouse"}
	namespaceName = regexp.MustCompile(`^[a-z0-9_]+$`)
)

// parseAddress gives nil for the lake's own database. Its errors quote nothing, since any part may be a secret.
func parseAddress(setting string) (*address, error) {
	if setting == "" {
		return nil, nil
	}
	u, err := url.Parse(setting)
	if err != nil || u.Host == "" || u.Fragment != "" || strings.Contains(u.Path, "@") || !slices.Contains([]string{glueScheme, "http", "https"}, u.Scheme) {
		return nil, errors.New("catalog must be a URL such as glue://DATABASE or https://HOST/PATH?warehouse=NAME, with secrets percent-encoded")
	}
	a := &address{url: url.URL{Scheme: u.Scheme, Host: u.Host, Path: strings.TrimSuffix(u.Path, "/")}, options: map[string]string{}}
	known := restOptions
	if a.isGlue() {
		known = glueOptions
	}
	options, err := url.ParseQuery(strings.ReplaceAll(u.RawQuery, "+", "%2B")) // tokens have pluses, and no spaces
	for name := range options {
		if a.options[name] = options.Get(name); !slices.Contains(known, name) {
			err = errors.ErrUnsupported
		}
	}
	if err != nil {
		return nil, fmt.Errorf("catalog takes only the options %s", strings.Join(known, ", "))
	}
	secret, _ := u.User.Password()
	if u.User != nil {
		a.credential = u.User.Username() + ":" + secret
	}
	_, oauthOptions, _ := strings.Cut(a.options["oauth"], "?")
	for _, s := range []string{secret, a.options["token"], oauthOptions} {
		if s != "" {
			a.secrets = append(a.secrets, s, url.QueryEscape(s))
		}
	}
	if a.namespace = cmp.Or(a.options["namespace"], ownName); a.isGlue() {
		a.namespace = u.Host
	}
	switch {
	case !namespaceName.MatchString(a.namespace):
		return nil, errors.New("catalog: a namespace or Glue database has only a-z, 0-9 and _")
	case u.User != nil && secret == "" || a.isGlue() && (u.User != nil || a.url.Path != ""):
		return nil, errors.New("catalog: write glue://DATABASE, or https://CLIENT:SECRET@HOST for OAuth")
	}
	return a, nil
}

func (a *address) isGlue() bool { return a.url.Scheme == glueScheme }

// String has what tells one catalog from another, and no secret.
func (a *address) String() string {
	u, shown := a.url, url.Values{}
	for _, name := range []string{"id", "namespace", "prefix", "region", "warehouse"} {
		if value := a.options[name]; value != "" {
			shown.Set(name, value)
		}
	}
	u.RawQuery = shown.Encode()
	return u.String()
}

// client is the part of the library's catalogs that a lake uses.
type client interface {
	CreateNamespace(context.Context, table.Identifier, iceberg.Properties) error
	LoadNamespaceProperties(context.Context, table.Identifier) (iceberg.Properties, error)
	ListTables(context.Context, table.Identifier) iter.Seq2[table.Identifier, error]
	LoadTable(context.Context, table.Identifier) (*table.Table, error)
	CreateTable(context.Context, table.Identifier, *iceberg.Schema, ...catalog.CreateTableOpt) (*table.Table, error)
	RegisterTable(context.Context, table.Identifier, string) (*table.Table, error)
	CommitTable(context.Context, table.Identifier, []table.Requirement, []table.Update) (table.Metadata, string, error)
	DropTable(context.Context, table.Identifier) error
}

func (a *address) connect(ctx context.Context, io iceberg.Properties) (client, error) {
	options := []rest.Option{
		rest.WithCustomTransport(transport{}), rest.WithCredential(a.credential), rest.WithOAuthToken(a.options["token"]),
		rest.WithScope(a.options["scope"]), rest.WithWarehouseLocation(a.options["warehouse"]), rest.WithPrefix(a.options["prefix"]),
		// Files are reached with the lake's own credentials, and a server may refuse a client that asks for its.
		rest.WithHeaders(map[string]string{"X-Iceberg-Access-Delegation": ""}),
	}
	if service := a.options["sigv4"]; service != "" || a.isGlue() {
		settings, err := storage.AWSSettings(ctx)
		if err != nil {
			return nil, err
		}
		if settings.Region = cmp.Or(a.options["region"], settings.Region); a.isGlue() {
			properties := glue.AwsProperties(maps.Clone(io))
			if id := a.options["id"]; id != "" {
				properties[glue.CatalogIdKey] = id
			}
			return glue.NewCatalog(glue.WithAwsConfig(settings), glue.WithAwsProperties(properties))
		}
		options = append(options, rest.WithAwsConfig(settings), rest.WithSigV4RegionSvc(settings.Region, service))
	}
	if tokens := a.options["oauth"]; tokens != "" {
		u, err := url.Parse(tokens)
		if err != nil || u.Host == "" {
			return nil, errors.New("the option oauth must be a URL")
		}
		options = append(options, rest.WithAuthURI(u))
	}
	return rest.NewCatalog(ctx, ownName, a.url.String(), options...)
}
