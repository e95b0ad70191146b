package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"sync"
	"time"

	"tarn/internal/engine/trinosql"
	"tarn/internal/schema"
)

// The names of the engines. The first is the embedded one.
const (
	DuckDB = "duckdb"
	Trino  = "trino"
	Athena = "athena"
)

// Names lists them.
var Names = []string{DuckDB, Trino, Athena}

// Is reports whether a name asks for another engine than the embedded one.
func Is(name string) bool { return name != "" && name != DuckDB }

// Settings are the engines of tarn.yaml. A URL may hold a password.
type Settings struct {
	Trino     string `yaml:"trino" help:"The URL of Trino, with its catalog."`
	Athena    string `yaml:"athena" help:"The URL of an Athena workgroup."`
	Audiences string `yaml:"audiences" help:"The engine of audience scans that ask for none."`
}

func (s Settings) url(name string) string {
	return map[string]string{Trino: s.Trino, Athena: s.Athena}[name]
}

// Available lists the engines that can be asked.
func (s Settings) Available() []string {
	return slices.DeleteFunc(slices.Clone(Names), func(name string) bool { return Is(name) && s.url(name) == "" })
}

// Validate names the first setting that cannot work. It asks no server, and quotes no secret.
func (s Settings) Validate() error {
	for _, name := range s.Available()[1:] {
		if _, err := s.Open(name); err != nil {
			return err
		}
	}
	if s.Audiences != "" && !slices.Contains(s.Available(), s.Audiences) {
		return fmt.Errorf("engines.audiences must name an engine that is set up: %w", schema.NotFound("engine", s.Audiences, s.Available()))
	}
	return nil
}

// opened has an *Engine for each URL, so that its connections and credentials are used again.
var opened sync.Map

// Open gives Trino or Athena. It connects on first use.
func (s Settings) Open(name string) (*Engine, error) {
	address := s.url(name)
	if known, ok := opened.Load([2]string{name, address}); ok {
		return known.(*Engine), nil
	} else if !slices.Contains(Names[1:], name) {
		return nil, schema.NotFound("engine", name, Names)
	} else if address == "" {
		return nil, fmt.Errorf("there is no %s to ask: set engines.%[1]s in tarn.yaml", name)
	}
	u, err := url.Parse(address)
	if err != nil { // which would quote the password
		u = &url.URL{}
	}
	e := &Engine{Name: name}
	if name == Trino {
		err = e.useTrino(u)
	} else {
		err = e.useAthena(u)
	}
	if err != nil {
		return nil, fmt.Errorf("engines.%s %w", name, err)
	}
	e.Fingerprint = fmt.Sprintf("%s://%s %s.%s", u.Scheme, u.Host, e.catalog, e.schema)
	opened.Store([2]string{name, address}, e)
	return e, nil
}

// options reads a URL's options into their variables.
func options(u *url.URL, known map[string]*string) error {
	given, err := url.ParseQuery(u.RawQuery)
	for name := range given {
		if known[name] == nil { // it may be part of a password with a ? in it
			err = errors.ErrUnsupported
		} else {
			*known[name] = cmp.Or(given.Get(name), *known[name])
		}
	}
	if err != nil {
		return fmt.Errorf("has an unknown option: there are %v", slices.Sorted(maps.Keys(known)))
	}
	return nil
}

const checkTime = time.Minute

// Check has the engine look for the lake's schema. Its error names the setting.
func (e *Engine) Check(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, checkTime, &Error{Engine: e.Name, Message: "no answer in a minute", Down: true})
	defer cancel()
	found, err := e.Texts(ctx, Query{SQL: fmt.Sprintf("SELECT schema_name FROM %s.information_schema.schemata WHERE schema_name = lower(%s)",
		trinosql.Ident(e.catalog), trinosql.Literal(e.schema))})
	if fault, ok := errors.AsType[*Error](err); ok {
		fault.OfQuery = false // the query is not the user's
	} else if err == nil && len(found) == 0 {
		err = &Error{Engine: e.Name, Message: fmt.Sprintf("its catalog %s has no schema %s", e.catalog, e.schema)}
	}
	return err
}
