package demo

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"time"

	"tarn/internal/sample"
)

// Flow sends the collector at url what has happened since the history ended, and then what happens, until ctx ends.
func (d *Demo) Flow(ctx context.Context, url string) {
	s := sender{Demo: d, url: url, client: &http.Client{Timeout: time.Minute, Transport: &http.Transport{}}}
	defer s.client.CloseIdleConnections()
	s.sendMistakes(ctx)
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for sent := d.history.To; ctx.Err() == nil; {
		// After a laptop has slept, there may be more than one request can take.
		now := time.Now().Round(0)
		for sent.Before(now) && ctx.Err() == nil {
			span := sample.Span{From: sent, To: sent.Add(min(now.Sub(sent), time.Hour))}
			s.send(ctx, span)
			sent = span.To
		}
		select {
		case <-ctx.Done():
		case <-tick.C:
		}
	}
}

type sender struct {
	*Demo
	url    string
	client *http.Client
}

const auctionsRoute = "/v1/tables/" + Auctions

func (s sender) send(ctx context.Context, span sample.Span) {
	var auctions bytes.Buffer
	_ = sample.Exchange{}.Write(&auctions, span) // a buffer does not fail
	if auctions.Len() > 0 {
		s.post(ctx, auctionsRoute, s.auctionKey, auctions.Bytes())
	}
	buffers, writers := make([]bytes.Buffer, len(s.shopKeys)), make([]io.Writer, len(s.shopKeys))
	for i := range buffers {
		writers[i] = &buffers[i]
	}
	_ = sample.Shop(writers, span)
	for i, key := range s.shopKeys {
		if lines := bytes.TrimSpace(buffers[i].Bytes()); len(lines) > 0 {
			s.post(ctx, "/v1/batch", key, fmt.Appendf(nil, `{"batch":[%s]}`, bytes.ReplaceAll(lines, []byte("\n"), []byte(","))))
		}
	}
}

// sendMistakes gives both tables a few rejects.
func (s sender) sendMistakes(ctx context.Context) {
	for i, bid := range []string{"-0.42", "-1", "-0.07"} {
		s.post(ctx, auctionsRoute, s.auctionKey, fmt.Appendf(nil, `{"id":"refund-%d","timestamp":%q,"advertiser":"Wanderly","country":"FR","bid":%s}`,
			i+1, s.history.To.Format(time.RFC3339), bid))
	}
	s.post(ctx, auctionsRoute, s.auctionKey, []byte(`{"id":"cut-short","advertiser":"Paws Cl`))
	s.post(ctx, "/v1/track", s.shopKeys[0], []byte(`event=purchase&userId=u_1`))
}

func (s sender) post(ctx context.Context, route, key string, body []byte) {
	if err := s.try(ctx, route, key, body); err != nil && ctx.Err() == nil {
		slog.Warn("could not send the demo's traffic", "route", route, "error", err)
	}
}

func (s sender) try(ctx context.Context, route, key string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url+route, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.SetBasicAuth(key, "")
	response, err := s.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("status %d: %s", response.StatusCode, answer)
	}
	return err
}
