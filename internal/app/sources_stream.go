package app

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"tarn/internal/collect"
	"tarn/internal/ingest"
	"tarn/internal/schema"
	"tarn/internal/stream"
	"tarn/internal/wrangle"
)

var passwordVariable = regexp.MustCompile(`^\$\{(\w+)\}$`)

// checkStreamSource keeps passwords out of the lake, which stores and shows a source's path.
func checkStreamSource(s schema.Source, reading wrangle.Reading) error {
	address, err := stream.ParseAddress(s.Path)
	switch {
	case err != nil:
		return fmt.Errorf("path: %w", err)
	case address.Password != "" && !passwordVariable.MatchString(address.Password):
		return errors.New("path: write the password as ${NAME}, and set that variable where the source is polled")
	case !reflect.DeepEqual(reading, wrangle.Reading{}) || s.Changed != "report":
		return errors.New("a topic or stream holds JSON, and takes no options for reading files")
	}
	return nil
}

// plainSource gives another program's messages as if each had been posted to a table.
type plainSource struct {
	*stream.Remote
	table   string
	failure atomic.Pointer[error]
}

// Partitions have the table in their names, since two tables may read one topic.
func (s *plainSource) Partitions(ctx context.Context) ([]string, error) {
	partitions, err := s.Remote.Partitions(ctx)
	for i := range partitions {
		partitions[i] = s.table + "-" + partitions[i]
	}
	return partitions, err
}

func (s *plainSource) Read(ctx context.Context, partition string, from stream.Position) (stream.Reader, error) {
	reader, err := s.ReadPlain(ctx, strings.TrimPrefix(partition, s.table+"-"), from, func(data []byte, written time.Time) []byte {
		if written.Unix() <= 0 { // Kafka's messages need have no time
			written = time.Now()
		}
		return (&collect.Envelope{Body: slices.Clip(data), Received: written, Kind: collect.Rows, Table: s.table}).Record()
	})
	return watchedReader{reader, &s.failure}, err
}

// watchedReader keeps the failures that ingestion only logs.
type watchedReader struct {
	stream.Reader
	failure *atomic.Pointer[error]
}

func (r watchedReader) Poll(ctx context.Context) ([]stream.Record, error) {
	records, err := r.Reader.Poll(ctx)
	if isStreamFailure(err) {
		r.failure.Store(&err)
	}
	return records, err
}

// loadMessages commits what a topic or stream has gained, with its offsets.
func (a *App) loadMessages(ctx context.Context, s schema.Source) (result ingest.PollResult, err error) {
	address, _ := stream.ParseAddress(s.Path) // parseSource has checked it
	if name := passwordVariable.FindStringSubmatch(address.Password); name != nil {
		if address.Password = os.Getenv(name[1]); address.Password == "" {
			return result, fmt.Errorf("path: %s is not set in the environment", name[0])
		}
	}
	remote, err := stream.NewRemote("path", address, streamNeeds(a.lake))
	if err != nil {
		return result, err
	}
	defer remote.Close()
	messages := &plainSource{Remote: remote, table: s.Table}
	live := ingest.NewLive(a.lake, a.engine, messages)
	live.Foreign = true
	err = live.CatchUp(ctx)
	stats := live.Stats()
	if result.Counts = stats.Counts; stats.Losses > 0 {
		result.Problems = []string{"messages expired before they were read: poll more often, or keep them longer"}
	}
	if failure := messages.failure.Load(); err == nil && failure != nil {
		err = *failure
	} else if err == nil && len(stats.Stalled) > 0 {
		err = errors.New(strings.Join(slices.Collect(maps.Values(stats.Stalled)), "; "))
	}
	return result, err
}
