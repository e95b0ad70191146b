package app

import (
	"errors"
	"fmt"
	"regexp"
	"time"

	"tarn/internal/lake"
	"tarn/internal/schema"
)

// Settings are those of a serving process, as tarn.yaml has them.
type Settings struct {
	lake.Services
	Listen string `yaml:"listen" help:"The address that a server listens on."`
	TLS    struct {
		Cert string `yaml:"cert" help:"A PEM certificate, with which a server speaks HTTPS."`
		Key  string `yaml:"key" help:"The certificate's PEM key."`
	} `yaml:"tls"`
	Collect struct {
		FullAddresses bool   `yaml:"full_addresses" help:"Store clients' whole addresses, and not truncated ones."`
		BehindProxy   bool   `yaml:"behind_proxy" help:"Believe the last address in X-Forwarded-For."`
		Spill         string `yaml:"spill" help:"A folder to take the lake's place for what no remote stream takes."`
	} `yaml:"collect"`
	Archive struct {
		Retention Duration `yaml:"retention" help:"How long archived events are kept."`
	} `yaml:"archive"`
	Query    QueryLimits        `yaml:"query"`
	Webhooks map[string]Webhook `yaml:"webhooks"`
	Alerts   Endpoint           `yaml:"alerts"`
	Jobs     JobSettings        `yaml:"jobs"`
	Rollups  RollupSettings     `yaml:"rollups"`
}

// JobSettings say what a process offers to users' jobs.
type JobSettings struct {
	Cores         int      `yaml:"cores" help:"The cores that users' jobs may take on this node. The default is a share of the machine."`
	Memory        Size     `yaml:"memory" help:"The memory that they may take. The default is a share of the machine."`
	AllowCommands bool     `yaml:"allow_commands" help:"Run the jobs that are commands."`
	PassEnv       []string `yaml:"pass_env" help:"The variables that commands get from this process."`
}

// QueryLimits bound the questions that come over HTTP.
type QueryLimits struct {
	Timeout     Duration `yaml:"timeout" help:"How long a query over HTTP may take, with the wait for its turn."`
	Memory      Size     `yaml:"memory" help:"The memory of one query."`
	Concurrency int      `yaml:"concurrency" help:"How many queries run at once."`
	MaxResult   Size     `yaml:"max_result" help:"The largest answer to a query over HTTP."`
	HotColumns  bool     `yaml:"hot_columns" help:"Let each query process fill a fifth of its memory with the columns that it scans often."`
}

// Endpoint is where to post. Both fields may hold secrets.
type Endpoint struct {
	URL     string            `yaml:"url" help:"Where to post."`
	Headers map[string]string `yaml:"headers" help:"Headers to send, by name."`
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
		Query:  QueryLimits{Timeout: Duration(30 * time.Second), Memory: 1 << 30, Concurrency: 4, MaxResult: 256 << 20, HotColumns: true},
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
	case s.Alerts.URL != "" && !schema.IsWebURL(s.Alerts.URL):
		return errors.New("alerts.url must be an http or https URL")
	}
	for name, hook := range s.Webhooks {
		if !webhookName.MatchString(name) {
			return fmt.Errorf("%q cannot name a webhook: use up to 64 of a-z, 0-9, _ and -", name)
		}
		if !schema.IsWebURL(hook.URL) {
			return fmt.Errorf("webhooks.%s.url must be an http or https URL", name)
		}
	}
	return nil
}

const day = 24 * time.Hour

// The amounts of settings.
type (
	Duration = schema.Duration
	Size     = schema.Size
)
