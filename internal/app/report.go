package app

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"tarn/internal/jobs"
	"tarn/internal/lake"
	"tarn/internal/probe"
	"tarn/internal/schema"
	"tarn/internal/storage"
)

const (
	reportInterval = 2 * time.Second
	// reportExpiry is the age at which a report is taken for a dead server's.
	reportExpiry = 5 * reportInterval
	// reportBytes leaves a report room to grow by the errors of a full disk.
	reportBytes = 16 << 10
	// rateReports is how many reports back the rates reach.
	rateReports = 5
)

// Report is what one server knows. Its counts are since it started, and its rates of the last ten seconds.
type Report struct {
	URL      string          `json:"url"`
	Host     string          `json:"host"`
	Folder   string          `json:"folder"`
	PID      int             `json:"pid"`
	Roles    []Role          `json:"roles"`
	Started  time.Time       `json:"started_at"`
	Time     time.Time       `json:"reported_at"`
	Collect  *CollectReport  `json:"collect,omitempty"`
	Ingest   *IngestReport   `json:"ingest,omitempty"`
	Probe    *probe.Report   `json:"probe,omitempty"`
	Webhooks []WebhookReport `json:"webhooks,omitempty"`
	Upkeep   []jobs.Status   `json:"upkeep,omitempty"`
	API      APIReport       `json:"api"`
	// Load is the share of its capacity that the node uses. Above 1, work queues up.
	Load float64 `json:"load"`

	cpu time.Duration
}

// CollectReport counts tracking requests, the probe's among them.
type CollectReport struct {
	// Problem says why events cannot be taken now.
	Problem   string           `json:"problem,omitempty"`
	Accepted  int64            `json:"accepted"`
	Bytes     int64            `json:"bytes"`
	PerSecond float64          `json:"per_second"`
	Refused   map[string]int64 `json:"refused"`
	Open      int64            `json:"open"`
	// Avoided says what is wrong with each remote stream that gets no events now. SpillBytes wait on the node's disk.
	Avoided    []string `json:"avoided,omitempty"`
	SpillBytes int64    `json:"spill_bytes,omitempty"`
}

// IngestReport counts events.
type IngestReport struct {
	Rows       int64   `json:"rows"`
	PerSecond  float64 `json:"per_second"`
	Rejects    int64   `json:"rejects"`
	Duplicates int64   `json:"duplicates"`
	Archived   int64   `json:"archived"`
	// Suppressed and Unarchived count the events of people on the suppression list that the tables and the archive left out.
	Suppressed int64 `json:"suppressed"`
	Unarchived int64 `json:"archive_suppressed"`
	// Losses counts the times that a reader had to skip a damaged part of the stream.
	Losses   int64 `json:"losses"`
	Failures int64 `json:"failures"`
	// Behind says that events wait longer than they should, so other work gives way.
	Behind bool `json:"behind"`
	// Stalled has the last error of each table whose events wait in the stream.
	Stalled map[string]string `json:"stalled,omitempty"`
	// Partitions are those of the remote streams that are this node's now.
	Partitions []string `json:"partitions,omitempty"`
}

// WebhookReport counts the events delivered to a webhook, and the attempts that failed.
type WebhookReport struct {
	Name       string  `json:"name"`
	Delivered  int64   `json:"delivered"`
	Suppressed int64   `json:"suppressed"`
	Failures   int64   `json:"failures"`
	LagSeconds float64 `json:"lag_seconds"`
}

// APIReport counts the requests to /api. Errors are those with a status from 500.
type APIReport struct {
	Requests int64   `json:"requests"`
	Errors   int64   `json:"errors"`
	MeanMS   float64 `json:"mean_ms"`
}

type apiCounters struct {
	requests, errors, micros atomic.Int64
}

// CountRequest adds an answer of the API to the node's report.
func (n *Node) CountRequest(elapsed time.Duration, failed bool) {
	n.api.requests.Add(1)
	n.api.micros.Add(elapsed.Microseconds())
	if failed {
		n.api.errors.Add(1)
	}
}

// history has the last reports that were published, oldest first.
type history struct {
	sync.Mutex
	url     string
	reports []Report
	pulses  []Pulse
}

// Report is the node's state now.
func (n *Node) Report() Report {
	r := Report{Host: hostname(), Folder: n.lake.Path(""), cpu: cpuTime(), PID: os.Getpid(), Roles: n.roles, Started: n.started.UTC(), Time: time.Now().UTC()}
	r.API = APIReport{Requests: n.api.requests.Load(), Errors: n.api.errors.Load()}
	r.API.MeanMS = float64(n.api.micros.Load()) / 1000 / float64(max(r.API.Requests, 1))
	if n.Collector != nil {
		c := &n.Collector.Counters
		r.Collect = &CollectReport{Accepted: c.Accepted.Load(), Bytes: c.AcceptedBytes.Load(), Open: c.OpenRequests.Load(), Refused: map[string]int64{
			"malformed": c.Malformed.Load(), "unauthorized": c.Unauthorized.Load(), "too_large": c.TooLarge.Load(),
			"overloaded": c.Overloaded.Load(), "unavailable": c.Unavailable.Load(),
		}}
		if err := n.Ready(); err != nil {
			r.Collect.Problem = err.Error()
		}
		if n.failover != nil {
			r.Collect.Avoided, r.Collect.SpillBytes = n.failover.Problems(), n.failover.Spilled()
		}
	}
	if n.pipeline != nil {
		r.Ingest = n.pipeline.report()
	}
	if n.upkeep != nil {
		r.Upkeep = slices.DeleteFunc(n.upkeep.Statuses(), func(s jobs.Status) bool { return schema.IsProbe(s.Table) && s.Error == "" })
	}
	if p := n.probe.Load(); p != nil {
		r.Probe = new(p.Report())
	}
	for _, f := range n.forwarders {
		r.Webhooks = append(r.Webhooks, f.report())
	}

	n.history.Lock()
	defer n.history.Unlock()
	if r.URL = n.history.url; len(n.history.reports) > 0 {
		r.addRates(n.history.reports[0])
		r.Load = n.load(r, n.history.reports[0])
	}
	return r
}

func (r *Report) addRates(earlier Report) {
	seconds := max(r.Time.Sub(earlier.Time).Seconds(), 1)
	if c := r.Collect; c != nil {
		c.PerSecond = float64(c.Accepted-earlier.Collect.Accepted) / seconds
	}
	if i := r.Ingest; i != nil {
		i.PerSecond = float64(i.Rows-earlier.Ingest.Rows) / seconds
	}
}

// Publish keeps the node's report in the lake's folder until ctx ends, so that other processes need no key to read it.
func (n *Node) Publish(ctx context.Context, url string) {
	n.history.Lock()
	n.history.url = url
	n.history.Unlock()
	path := n.lake.Path(fmt.Sprintf("%s/%d-%d.json", lake.ServersDir, os.Getpid(), n.started.UnixMilli()))
	defer os.Remove(path)
	if n.sharesDatabase() {
		defer n.withdrawReport()
	}
	every(reportInterval, "publish the server's status", func(ctx context.Context) error {
		defer n.takePulse(ctx)
		r := n.Report()
		n.history.Lock()
		n.history.reports = append(n.history.reports[max(0, len(n.history.reports)+1-rateReports):], r)
		n.history.Unlock()
		if n.sharesDatabase() {
			return n.shareReport(ctx, r)
		}
		return r.save(path)
	})(ctx)
}

// save bypasses the store: a report is worth no fsync, and must go over the last one's blocks to work on a full disk.
func (r Report) save(path string) error {
	text, err := json.Marshal(r)
	if err = cmp.Or(err, os.MkdirAll(filepath.Dir(path), 0o755)); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	text = append(text, bytes.Repeat([]byte(" "), max(0, reportBytes-len(text)))...)
	_, err = file.Write(text)
	return errors.Join(err, file.Truncate(int64(len(text))), file.Close())
}

// reports are those of the servers that run now.
func (a *App) reports() ([]Report, error) {
	entries, err := a.lake.Local().List(lake.ServersDir)
	if err != nil {
		return nil, err
	}
	reports := []Report{}
	for _, entry := range slices.DeleteFunc(entries, func(e storage.Entry) bool { return !strings.HasSuffix(e.Name, ".json") }) {
		if time.Since(entry.Modified) > reportExpiry {
			_ = a.lake.Local().Remove(entry.Name) // a server that still lives writes it again
			continue
		}
		r, err := a.readReport(entry.Name)
		if _, torn := errors.AsType[*json.SyntaxError](err); torn {
			time.Sleep(reportInterval / 20)
			r, err = a.readReport(entry.Name)
		}
		if err == nil {
			reports = append(reports, r)
		} else if !errors.Is(err, fs.ErrNotExist) {
			slog.Warn("could not read a server's status", "file", entry.Name, "error", err)
		}
	}
	return reports, nil
}

func (a *App) readReport(name string) (r Report, err error) {
	text, err := storage.ReadFile(a.lake.Local(), name)
	if err == nil {
		err = json.Unmarshal(text, &r)
	}
	return r, err
}
