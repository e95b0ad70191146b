package server

import (
	"context"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/valyala/fasthttp"
	"github.com/valyala/fasthttp/fasthttpadaptor"

	"tarn/internal/app"
)

// metrics are a node's status in Prometheus's terms.
type metrics struct {
	node    *app.Node
	latency *prometheus.HistogramVec
	handler fasthttp.RequestHandler
}

func newMetrics(node *app.Node) *metrics {
	m := &metrics{node: node, latency: prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "tarn_api_request_seconds", Help: "Time to answer a request to /api.", Buckets: prometheus.ExponentialBuckets(0.001, 2, 16),
	}, []string{"route", "code"})}
	registry := prometheus.NewRegistry()
	registry.MustRegister(m, m.latency, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	m.handler = fasthttpadaptor.NewFastHTTPHandler(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	return m
}

func (m *metrics) observe(route string, status int, elapsed time.Duration) {
	m.latency.WithLabelValues(route, strconv.Itoa(status)).Observe(elapsed.Seconds())
	m.node.CountRequest(elapsed, status >= fasthttp.StatusInternalServerError)
}

// Describe implements prometheus.Collector. It promises nothing, since the metrics follow the roles.
func (*metrics) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (m *metrics) Collect(out chan<- prometheus.Metric) {
	// put takes a label as its name and value.
	put := func(name, help string, value float64, label ...string) {
		kind, labels := prometheus.GaugeValue, prometheus.Labels{}
		if strings.HasSuffix(name, "_total") {
			kind = prometheus.CounterValue
		}
		if len(label) > 0 {
			labels[label[0]] = label[1]
		}
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), kind, value)
	}
	truth := map[bool]float64{true: 1}

	if m.node.SpeaksForLake() {
		s, err := m.node.Status(context.Background())
		put("tarn_lake_readable", "1 if the lake's files could be read for this scrape.", truth[err == nil && s.StreamProblems == nil])
		if err != nil {
			slog.Warn("could not read the lake's status", "error", err)
		} else {
			for stage, lag := range map[string]float64{"lake": s.LakeLagSeconds, "archive": s.ArchiveLagSeconds} {
				put("tarn_lag_seconds", "Age of the oldest event that has not reached a stage.", lag, "stage", stage)
			}
			for part, size := range map[string]int64{"stream": s.StreamBytes, "archive": s.ArchiveBytes, "tables": s.TableBytes} {
				put("tarn_stored_bytes", "Size of a part of the lake.", float64(size), "part", part)
			}
			put("tarn_disk_free_bytes", "Free space on the lake's disk.", float64(s.DiskFreeBytes))
			put("tarn_disk_size_bytes", "Size of the lake's disk.", float64(s.DiskTotalBytes))
		}
	}

	r := m.node.Report()
	put("tarn_load", "Share of its capacity that this node uses. Add nodes while the mean of a group is above 0.7.", r.Load)
	if c := r.Collect; c != nil {
		put("tarn_collect_ready", "1 if events can be stored.", truth[c.Problem == ""])
		put("tarn_collect_accepted_total", "Tracking requests acknowledged.", float64(c.Accepted))
		put("tarn_collect_bytes_total", "Bytes of their bodies, decompressed.", float64(c.Bytes))
		put("tarn_collect_open_requests", "Tracking requests being read or made durable.", float64(c.Open))
		put("tarn_collect_spill_bytes", "Bytes that wait on this node's disk for a remote stream.", float64(c.SpillBytes))
		put("tarn_collect_avoided_streams", "Remote streams that are slow or have failed.", float64(len(c.Avoided)))
		for reason, count := range c.Refused {
			put("tarn_collect_refused_total", "Tracking requests refused.", float64(count), "reason", reason)
		}
	}
	if i := r.Ingest; i != nil {
		put("tarn_ingest_rows_total", "Events committed to tables.", float64(i.Rows))
		put("tarn_ingest_rejects_total", "Events set aside.", float64(i.Rejects))
		put("tarn_ingest_duplicates_total", "Retries dropped.", float64(i.Duplicates))
		put("tarn_ingest_suppressed_total", "Events of suppressed people, left out of tables.", float64(i.Suppressed))
		put("tarn_archive_suppressed_total", "Events of suppressed people, left out of the archive.", float64(i.Unarchived))
		put("tarn_ingest_failures_total", "Attempts to commit or archive that failed.", float64(i.Failures))
		put("tarn_ingest_stalled_tables", "Tables whose events wait in the stream after a failure.", float64(len(i.Stalled)))
		put("tarn_archive_events_total", "Events archived.", float64(i.Archived))
		put("tarn_stream_losses_total", "Times that a damaged part of the stream was skipped.", float64(i.Losses))
	}
	if p := r.Probe; p != nil {
		put("tarn_probe_ack_seconds", "Time that the collector took over the last marked event.", p.AckSeconds)
		put("tarn_probe_freshness_seconds", "Time from sending a marked event to reading it in the lake.", p.FreshnessSeconds)
		for place, percent := range map[string]float64{"lake": p.MissingLakePercent, "archive": p.MissingArchivePercent} {
			if place == "lake" || m.node.SpeaksForLake() {
				put("tarn_probe_missing_percent", "Marked events that are missing after 10 minutes.", percent, "place", place)
			}
		}
		put("tarn_probe_alert", "1 if over 2% of the marked events are missing.", truth[p.Alert])
	}
	if m.node.Has(app.JobsRole) {
		var failing float64
		for _, duty := range r.Upkeep {
			failing += truth[duty.Error != ""]
		}
		put("tarn_upkeep_failing", "Duties of upkeep whose last run failed.", failing)
	}
	for _, w := range r.Webhooks {
		put("tarn_webhook_events_total", "Events delivered.", float64(w.Delivered), "webhook", w.Name)
		put("tarn_webhook_suppressed_total", "Events of suppressed people, not delivered.", float64(w.Suppressed), "webhook", w.Name)
		put("tarn_webhook_failures_total", "Deliveries that failed.", float64(w.Failures), "webhook", w.Name)
		put("tarn_webhook_lag_seconds", "Age of the oldest event being delivered.", w.LagSeconds, "webhook", w.Name)
	}
}
