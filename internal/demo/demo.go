// Package demo fills a lake with a shop's events and an exchange's auctions, and keeps them coming.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"tarn/internal/app"
	"tarn/internal/ingest"
	"tarn/internal/sample"
	"tarn/internal/schema"
	"tarn/internal/source"
	"tarn/internal/state"
	"tarn/internal/wrangle"
)

// The tables.
const (
	Events   = "events"
	Auctions = "auctions"
)

// Demo is a filled lake.
type Demo struct {
	Admin state.Key
	// Dip is when sample.DipAdvertiser is missing from the auctions of sample.DipCountry.
	Dip sample.Span

	history    sample.Span
	shopKeys   []string // in the order of sample.ShopApps
	auctionKey string
}

// Fill gives an empty lake some days of history that end now, and something for every page. It works in the folder scratch.
func Fill(ctx context.Context, a *app.App, scratch string, days int) (*Demo, error) {
	now := time.Now().UTC()
	today := now.Truncate(24 * time.Hour)
	dip := today.AddDate(0, 0, -3).Add(9 * time.Hour)
	d := &Demo{history: sample.Span{From: today.AddDate(0, 0, -days), To: now}, Dip: sample.Span{From: dip, To: dip.Add(6 * time.Hour)}}
	both, bothCtx := errgroup.WithContext(ctx)
	both.Go(func() error { return d.loadEvents(bothCtx, a, scratch) })
	both.Go(func() error { return d.loadAuctions(bothCtx, a, scratch) })
	if err := both.Wait(); err != nil {
		return nil, fmt.Errorf("generate the demo's data: %w", err)
	}
	if err := d.furnish(ctx, a); err != nil {
		return nil, fmt.Errorf("set the demo up: %w", err)
	}
	return d, d.makeKeys(ctx, a)
}

func (d *Demo) loadEvents(ctx context.Context, a *app.App, scratch string) error {
	var loads []ingest.Request
	for _, name := range sample.ShopApps() {
		loads = append(loads, ingest.Request{Table: Events, Reading: wrangle.Reading{As: "segment", AppID: name}})
	}
	return load(ctx, a, scratch, loads, func(files []io.Writer) error { return sample.Shop(files, d.history) })
}

func (d *Demo) loadAuctions(ctx context.Context, a *app.App, scratch string) error {
	request := ingest.Request{Table: Auctions, Roles: schema.Roles{Time: "timestamp", App: "app", User: wrangle.NoColumn, Event: wrangle.NoColumn}}
	return load(ctx, a, scratch, []ingest.Request{request}, func(files []io.Writer) error {
		return sample.Exchange{Dip: d.Dip}.Write(files[0], d.history)
	})
}

// load has write fill a file for each request, loads them in turn, and removes them.
func load(ctx context.Context, a *app.App, scratch string, requests []ingest.Request, write func([]io.Writer) error) (err error) {
	var names []string
	var files []io.Writer
	for i, r := range requests {
		f, createErr := os.Create(filepath.Join(scratch, fmt.Sprintf("%s-%d.jsonl", r.Table, i+1)))
		if createErr != nil {
			return createErr
		}
		defer func() { err = errors.Join(err, f.Close(), os.Remove(f.Name())) }()
		names, files = append(names, f.Name()), append(files, f)
	}
	if err := write(files); err != nil {
		return err
	}
	for i, request := range requests {
		listing, err := source.Find(ctx, names[i:i+1])
		if err != nil {
			return err
		}
		request.Files = listing.Files
		if _, err := a.Load(ctx, request); err != nil {
			return err
		}
	}
	return nil
}

func (d *Demo) makeKeys(ctx context.Context, a *app.App) (err error) {
	create := func(wanted state.Key) state.Key {
		key, failure := a.CreateKey(ctx, wanted)
		err = errors.Join(err, failure)
		return key
	}
	d.Admin, d.auctionKey = create(state.Key{Role: state.AdminRole}), create(state.Key{Role: state.WriteRole, Table: Auctions}).Token
	for _, name := range sample.ShopApps() {
		d.shopKeys = append(d.shopKeys, create(state.Key{Role: state.WriteRole, App: name}).Token)
	}
	return err
}
