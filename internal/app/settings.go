package app

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"time"

	"tarn/internal/lake"
	"tarn/internal/schema"
)

// Settings are those of a serving process, as tarn.yaml has them.
type Settings struct {
	lake.Services
	Listen string `yaml:"listen"`
	TLS    struct {
		Cert string `yaml:"cert"`
		Key  string `yaml:"key"`
	} `yaml:"tls"`
	Collect struct {
		FullAddresses bool `yaml:"full_addresses"`
		BehindProxy   bool `yaml:"behind_proxy"`
		// Spill is a folder to take the lake's place for what no remote stream takes.
		Spill string `yaml:"spill"`
	} `yaml:"collect"`
	Archive struct {
		Retention Duration `yaml:"retention"`
	} `yaml:"archive"`
	Query    QueryLimits        `yaml:"query"`
	Webhooks map[string]Webhook `yaml:"webhooks"`
	Alerts   Endpoint           `yaml:"alerts"`
	Jobs     JobSettings        `yaml:"jobs"`
	Rollups  RollupSettings     `yaml:"rollups"`
}

// JobSettings say what a process offers to users' jobs.
type JobSettings struct {
	// Cores and Memory are zero for a share of the machine.
	Cores         int  `yaml:"cores"`
	Memory        Size `yaml:"memory"`
	AllowCommands bool `yaml:"allow_commands"`
	// PassEnv names the variables that commands get from this process.
	PassEnv []string `yaml:"pass_env"`
}

// QueryLimits bound the questions that come over HTTP.
type QueryLimits struct {
	// Timeout includes the wait for a turn.
	Timeout     Duration `yaml:"timeout"`
	Memory      Size     `yaml:"memory"`
	Concurrency int      `yaml:"concurrency"`
	MaxResult   Size     `yaml:"max_result"`
}

// Endpoint is where to post. Both fields may hold secrets.
type Endpoint struct {
	URL     string            `yaml:"url"`
	Headers map[string]string `yaml:"headers"`
}

// Webhook is an endpoint for the events that pass a filter.
type Webhook struct {
	Endpoint
	Filter
}

// DefaultSettings are those without a tarn.yaml.
func DefaultSettings() Settings {
	s := Settings{
		Listen: "127.0.0.1:8420",
		Query:  QueryLimits{Timeout: Duration(30 * time.Second), Memory: 1 << 30, Concurrency: 4, MaxResult: 256 << 20},
	}
	s.Archive.Retention, s.Rollups = Duration(30*day), defaultRollupSettings()
	return s
}

var webhookName = regexp.MustCompile(`^[a-z0-9_-]{1,64}$`)

// Validate names the first setting that cannot work. It quotes no secret.
func (s *Settings) Validate() error {
	switch {
	case (s.TLS.Cert == "") != (s.TLS.Key == ""):
		return errors.New("tls needs both cert and key")
	case s.Query.Concurrency < 1:
		return errors.New("query.concurrency must be at least 1")
	case s.Query.Memory < 64e6:
		return errors.New("query.memory must be at least 64MB")
	case s.Rollups.Validate() != nil:
		return s.Rollups.Validate()
	case s.Engines.Validate() != nil:
		return s.Engines.Validate()
	case s.Jobs.Cores < 0:
		return errors.New("jobs.cores must be at least 1")
	case s.Alerts.URL != "" && !s.Alerts.valid():
		return errors.New("alerts.url must be an http or https URL")
	}
	for name, hook := range s.Webhooks {
		if !webhookName.MatchString(name) {
			return fmt.Errorf("%q cannot name a webhook: use up to 64 of a-z, 0-9, _ and -", name)
		}
		if !hook.valid() {
			return fmt.Errorf("webhooks.%s.url must be an http or https URL", name)
		}
	}
	return nil
}

func (e Endpoint) valid() bool {
	u, err := url.Parse(e.URL)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != ""
}

const day = 24 * time.Hour

// The amounts of settings.
type (
	Duration = schema.Duration
	Size     = schema.Size
)
