// Package sdk_test sends events with the unmodified SDKs of Segment and RudderStack, changing only the host,
// and with Tarn's own tracker.
package sdk_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/segmentio/analytics-go/v3"
	"github.com/stretchr/testify/require"

	"tarn/internal/collect"
	"tarn/internal/decode"
	"tarn/internal/state"
	"tarn/internal/storage"
	"tarn/internal/stream"
	"tarn/internal/testenv"
)

// A collector is the real thing on loopback.
type collector struct {
	url, key string
	stream   *stream.Disk
}

func start(t *testing.T) collector {
	ctx, dir := t.Context(), t.TempDir()
	path := filepath.Join(dir, "state.db")
	require.NoError(t, state.Create(ctx, path, func(*state.DB) error { return nil }))
	db, err := state.Open(ctx, path)
	require.NoError(t, err)
	keys, err := state.NewKeyring(ctx, db.Keys)
	require.NoError(t, err)
	key, err := db.CreateKey(ctx, state.WriteRole, "shop", "")
	require.NoError(t, err)
	store, err := storage.NewDisk(dir)
	require.NoError(t, err)
	disk := stream.NewDisk(store, "stream")
	writer, err := disk.Writer()
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var optOuts sync.Map
	browsers := &collect.Browsers{
		Secret: []byte("secret"),
		OptedOut: func(_ context.Context, id string) (bool, error) {
			_, listed := optOuts.Load(id)
			return listed, nil
		},
		OptOut: func(_ context.Context, ids ...string) error {
			optOuts.Store(ids[0], true)
			return nil
		},
	}
	served := make(chan error)
	go func() {
		served <- collect.Server{Collector: collect.New(writer, keys, collect.Options{Browsers: browsers})}.Serve(ctx, listener)
	}()
	t.Cleanup(func() {
		require.NoError(t, <-served)
		keys.Close()
		require.NoError(t, writer.Close())
		require.NoError(t, db.Close())
	})
	return collector{url: "http://" + listener.Addr().String(), key: key.Token, stream: disk}
}

// requireCalls waits for the six calls that every SDK makes here, and checks their rows.
func (c collector) requireCalls(t *testing.T, library string) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	events, err := decode.NewReader(ctx, c.stream, decode.Position{Partition: stream.DiskPartition})
	require.NoError(t, err)
	defer events.Close()
	want := []string{"identify map[plan:pro]", "track Bought 9.5", "page Pricing", "screen Home", "group g1", "alias a1"}
	var got []string
	for len(got) < len(want) {
		require.NoError(t, events.Poll(ctx, func(e decode.Event) error {
			var row struct {
				Type, Event, Name string
				App               string    `json:"app_id"`
				Person            string    `json:"person_id"`
				Group             string    `json:"group_id"`
				Previous          string    `json:"previous_id"`
				Received          time.Time `json:"received_at"`
				Timestamp         time.Time
				Traits            map[string]any
				Properties        struct{ Revenue float64 }
				Context           struct{ Library struct{ Name string } }
			}
			require.Empty(t, e.Reason)
			require.NoError(t, json.Unmarshal(e.Data, &row))
			require.Equal(t, []string{"shop", "u1", library}, []string{row.App, row.Person, row.Context.Library.Name}, "%s", e.Data)
			require.NotEqual(t, e.Position.String(), e.ID, "the SDK's id is lost")
			require.True(t, row.Timestamp.Before(row.Received), "the SDK's time is lost: %s", e.Data)
			detail := row.Name + row.Group + row.Previous
			switch row.Type {
			case "identify":
				detail = fmt.Sprint(row.Traits)
			case "track":
				detail = fmt.Sprint(row.Event, " ", row.Properties.Revenue)
			}
			got = append(got, row.Type+" "+detail)
			return nil
		}), "so far: %q", got)
	}
	require.ElementsMatch(t, want, got)
}

func TestSegmentGo(t *testing.T) {
	c := start(t)
	client, err := analytics.NewWithConfig(c.key, analytics.Config{Endpoint: c.url})
	require.NoError(t, err)
	for _, message := range []analytics.Message{
		analytics.Identify{UserId: "u1", Traits: analytics.Traits{"plan": "pro"}},
		analytics.Track{UserId: "u1", Event: "Bought", Properties: analytics.Properties{"revenue": 9.5}},
		analytics.Page{UserId: "u1", Name: "Pricing"},
		analytics.Screen{UserId: "u1", Name: "Home"},
		analytics.Group{UserId: "u1", GroupId: "g1"},
		analytics.Alias{UserId: "u1", PreviousId: "a1"},
	} {
		require.NoError(t, client.Enqueue(message))
	}
	require.NoError(t, client.Close())
	c.requireCalls(t, "analytics-go")
}

func TestNode(t *testing.T) {
	modules := testenv.Need(t, "TARN_SDK_MODULES")
	for vendor, library := range map[string]string{"segment": "@segment/analytics-node", "rudderstack": "analytics-node"} {
		t.Run(vendor, func(t *testing.T) {
			c := start(t)
			node := exec.CommandContext(t.Context(), "node", "testdata/send.cjs", vendor, c.url, c.key)
			node.Env = []string{"NODE_PATH=" + modules} // and no proxy settings
			out, err := node.CombinedOutput()
			require.NoError(t, err, "%s", out)
			c.requireCalls(t, library)
		})
	}
}

func TestSegmentBrowser(t *testing.T) {
	bundles := filepath.Join(testenv.Need(t, "TARN_SDK_MODULES"), "@segment/analytics-next/dist/umd")
	for _, strategy := range []string{"standard", "batching"} {
		t.Run(strategy, func(t *testing.T) {
			c := start(t)
			// The page has another origin than the collector, so the browser enforces CORS.
			files := http.NewServeMux()
			files.Handle("/", http.FileServer(http.Dir("testdata")))
			files.Handle("/sdk/", http.StripPrefix("/sdk/", http.FileServer(http.Dir(bundles))))
			site := httptest.NewServer(files)
			defer site.Close()

			browse(t, site.URL+"/page.html?host="+c.url+"&key="+c.key+"&strategy="+strategy)
			c.requireCalls(t, "analytics.js")
		})
	}
}

// browse opens a page in Chromium until the test ends. It blocks third-party cookies, and reaches only this machine,
// which has every name under .test.
func browse(t *testing.T, url string) {
	flags := strings.Fields(`--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
		--disable-component-update --disable-sync --no-proxy-server --test-third-party-cookie-phaseout`)
	flags = append(flags, "--user-data-dir="+profile(t), "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	browser := exec.Command(testenv.Need(t, "TARN_CHROMIUM"), append(flags, url)...)
	require.NoError(t, browser.Start())
	t.Cleanup(func() {
		_ = browser.Process.Signal(os.Interrupt)
		_ = browser.Wait()
	})
}

// profile is a folder for Chromium, whose helpers may write to it for a moment after it has ended.
func profile(t *testing.T) string {
	dir := t.TempDir()
	t.Cleanup(func() {
		require.Eventually(t, func() bool { return os.RemoveAll(dir) == nil }, time.Minute, 50*time.Millisecond)
	})
	return dir
}
