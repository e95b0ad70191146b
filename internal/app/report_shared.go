package app

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"tarn/internal/state"
)

// sharesDatabase reports whether other machines may work on the lake. Reports then go through the database.
func (a *App) sharesDatabase() bool { return a.lake.DB().Kind == state.PostgreSQL }

func hostname() string {
	name, _ := os.Hostname() // it only tells nodes apart
	return name
}

func (n *Node) reportID() string {
	return fmt.Sprint(hostname(), " ", os.Getpid(), " ", n.started.UnixMilli())
}

func (n *Node) shareReport(ctx context.Context, r Report) error {
	ctx, cancel := context.WithTimeout(ctx, reportInterval)
	defer cancel()
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return n.lake.DB().SetReport(ctx, n.reportID(), text, r.Time)
}

func (n *Node) withdrawReport() {
	ctx, cancel := context.WithTimeout(context.Background(), reportInterval)
	defer cancel()
	_ = n.lake.DB().RemoveReports(ctx, n.reportID(), time.Now().Add(-reportExpiry)) // or it expires
}

func (a *App) sharedReports(ctx context.Context) ([]Report, error) {
	texts, err := a.lake.DB().Reports(ctx, time.Now().Add(-reportExpiry))
	reports := make([]Report, len(texts))
	for i, text := range texts {
		err = errors.Join(err, json.Unmarshal([]byte(text), &reports[i]))
	}
	return reports, err
}

// checkOneDisk refuses a second disk stream for one lake: both would count their events in the same partition.
func (n *Node) checkOneDisk(ctx context.Context) error {
	if n.SharesStreams() || !n.sharesDatabase() || !usesStream(n.roles) {
		return nil
	}
	reports, err := n.sharedReports(ctx)
	for _, r := range reports {
		if usesStream(r.Roles) && (r.Host != hostname() || r.Folder != n.lake.Path("")) {
			return fmt.Errorf("the stream is on the disk of %s, in %s: to collect or ingest elsewhere too, set streams in tarn.yaml", r.Host, r.Folder)
		}
	}
	return err
}

func usesStream(roles []Role) bool {
	return slices.Contains(roles, CollectRole) || slices.Contains(roles, IngestRole)
}
