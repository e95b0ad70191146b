package lake

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"tarn/internal/state"
	"tarn/internal/storage"
	"tarn/internal/testenv"
)

// front stands before a catalog, counts its calls, and lets a test meddle with its commits.
type front struct {
	*httptest.Server
	calls    atomic.Int64
	down     atomic.Bool
	onCommit atomic.Pointer[func(w http.ResponseWriter, pass func(http.ResponseWriter))]
}

func newFront(t *testing.T, target string) *front {
	f, behind := &front{}, testenv.Proxy(t, target)
	f.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.calls.Add(1)
		commits := r.Header.Get("X-Amz-Target") == "AWSGlue.UpdateTable" || r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/tables/t")
		if f.down.Load() {
			w.WriteHeader(http.StatusForbidden)
		} else if meddle := f.onCommit.Load(); commits && meddle != nil && f.onCommit.CompareAndSwap(meddle, nil) {
			(*meddle)(w, func(w http.ResponseWriter) { behind.ServeHTTP(w, r) })
		} else {
			behind.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(f.Close)
	return f
}

func (f *front) nextCommit(meddle func(w http.ResponseWriter, pass func(http.ResponseWriter))) {
	f.onCommit.Store(&meddle)
}

func TestGlueCatalog(t *testing.T) {
	f := newFront(t, testenv.Glue(t))
	t.Setenv("AWS_ENDPOINT_URL_GLUE", f.URL)
	testOutsideCatalog(t, f, func(namespace, _ string) Services { return Services{Catalog: "glue://" + namespace} })
}

func TestRESTCatalog(t *testing.T) {
	testenv.Long(t)
	f := newFront(t, testenv.SeaweedFS(t))
	testOutsideCatalog(t, f, func(namespace, prefix string) Services {
		return Services{Catalog: f.URL + testenv.SeaweedOptions + "&namespace=" + namespace, Storage: testenv.SeaweedBucket + "/" + prefix}
	})
}

func testOutsideCatalog(t *testing.T, f *front, services func(namespace, prefix string) Services) {
	// two gives one lake as two processes have it.
	two := func(t *testing.T, name string) (a, b *Lake) {
		dir := t.TempDir()
		for _, l := range []**Lake{&a, &b} {
			var err error
			*l, err = Create(t.Context(), dir, With(services(name, name)))
			require.NoError(t, err)
			t.Cleanup(func() { require.NoError(t, (*l).Close()) })
		}
		return a, b
	}
	add := func(t *testing.T, l *Lake, numbers ...int64) *Table {
		return commitChange(t, l, Change{Action: "load", Undoable: true, Add: []*File{writeNumbers(t, l, 1, Origin{}, numbers...)}})
	}
	rows := func(t *testing.T, l *Lake) int64 {
		table, err := l.Table(t.Context(), "t")
		require.NoError(t, err)
		return table.Rows()
	}
	sweep := func(l *Lake) error {
		_, first := l.Sweep(t.Context(), time.Now())
		_, second := l.Sweep(t.Context(), time.Now().Add(2*state.Grace))
		return errors.Join(first, second)
	}

	t.Run("rivals lose no commit", func(t *testing.T) {
		a, b := two(t, "rivals")
		var rivals errgroup.Group
		for _, l := range []*Lake{a, b} {
			rivals.Go(func() (err error) {
				for i := 0; i < 8 && err == nil; i++ {
					_, err = l.Commit(t.Context(), "t", func(current *Table) (*Change, error) {
						if current == nil {
							return &Change{Def: numbersDef(), Properties: map[string]string{"count": "|"}}, nil
						}
						return &Change{Properties: map[string]string{"count": current.Properties["count"] + "|"}}, nil
					})
				}
				return err
			})
		}
		require.NoError(t, rivals.Wait())
		table, err := a.Table(t.Context(), "t")
		require.NoError(t, err)
		require.Len(t, table.Properties["count"], 16)
	})

	t.Run("a commit that was overtaken on its way plans again", func(t *testing.T) {
		a, b := two(t, "overtaken")
		add(t, a, 1)
		f.nextCommit(func(w http.ResponseWriter, pass func(http.ResponseWriter)) {
			require.NoError(t, os.Remove(a.Path("locks/catalog/t"))) // as if it had lost its lock
			add(t, b, 2, 3)
			pass(w)
		})
		require.EqualValues(t, 4, add(t, a, 4).Rows())
	})

	t.Run("a commit counts once whether its request or its answer is lost", func(t *testing.T) {
		a, b := two(t, "lost")
		add(t, a, 1)
		for _, arrives := range []bool{true, false} {
			f.nextCommit(func(w http.ResponseWriter, pass func(http.ResponseWriter)) {
				if arrives {
					pass(httptest.NewRecorder())
				}
				w.WriteHeader(http.StatusGatewayTimeout)
			})
			plans := 0
			_, err := a.Commit(t.Context(), "t", func(*Table) (*Change, error) {
				plans++
				return &Change{Add: []*File{writeNumbers(t, a, 1, Origin{}, 2)}}, nil
			})
			require.NoError(t, err)
			require.Equal(t, 1, plans)
			require.Nil(t, f.onCommit.Load())
		}
		require.EqualValues(t, 3, rows(t, b))
	})

	t.Run("a reader asks only after a change", func(t *testing.T) {
		a, b := two(t, "quick")
		add(t, a, 1)
		rows(t, b)
		before := f.calls.Load()
		for range 100 {
			rows(t, b)
			_, err := b.Tables(t.Context())
			require.NoError(t, err)
			absent, err := b.Find(t.Context(), "../absent")
			require.NoError(t, err)
			require.Nil(t, absent)
		}
		require.LessOrEqual(t, f.calls.Load()-before, int64(1)) // its trust may have run out
		before = f.calls.Load()
		add(t, a, 2)
		require.EqualValues(t, 2, rows(t, b))
		require.LessOrEqual(t, f.calls.Load()-before, int64(4))
	})

	t.Run("a sweep keeps what only the catalog knows", func(t *testing.T) {
		a, b := two(t, "untold")
		add(t, a, 1, 2)
		_, err := a.db.ExecContext(t.Context(), `DELETE FROM tarn_catalog_tables`) // as if the commit's process had died
		require.NoError(t, err)
		require.NoError(t, sweep(b))
		table, err := b.Table(t.Context(), "t")
		require.NoError(t, err)
		requireFiles(t, b, table)
	})

	t.Run("a table that the catalog loses stops the sweep until it is dropped", func(t *testing.T) {
		a, b := two(t, "vanished")
		table := add(t, a, 1)
		require.NoError(t, a.catalog.Drop(t.Context(), "t"))
		require.NoError(t, a.db.SetStanding(t.Context(), "t", table.metadata.TableUUID().String(), state.TableLive))
		require.ErrorContains(t, sweep(b), "it has lost the table t")
		f.down.Store(true)
		require.ErrorContains(t, sweep(b), "catalog ")
		f.down.Store(false)
		requireFiles(t, b, table)
		require.NoError(t, b.Drop(t.Context(), "t"))
		require.NoError(t, sweep(b))
		left, err := b.store.List(fileName("t", dataDir, ""))
		require.NoError(t, err)
		require.Empty(t, left)
	})

	t.Run("a table that is made anew is another", func(t *testing.T) {
		a, b := two(t, "anew")
		add(t, a, 1)
		require.EqualValues(t, 1, rows(t, b))
		require.NoError(t, a.Drop(t.Context(), "t"))
		names, err := b.Tables(t.Context())
		require.NoError(t, err)
		require.Empty(t, names)
		add(t, a, 1, 2)
		require.EqualValues(t, 2, rows(t, b))
		require.EqualValues(t, 2, undoLast(t, b, add(t, b, 3)).Rows())
		require.NoError(t, sweep(a))
		require.EqualValues(t, 2, rows(t, a))
	})

	t.Run("a lake has one catalog, and a namespace one lake", func(t *testing.T) {
		a, _ := two(t, "mine")
		late, err := Create(t.Context(), t.TempDir(), With(services("mine", "late")))
		require.NoError(t, err)
		defer late.Close()
		add(t, a, 1)
		_, err = late.Commit(t.Context(), "t", func(*Table) (*Change, error) { return &Change{Def: numbersDef()}, nil })
		require.ErrorContains(t, err, "belongs to another lake")
		_, err = Create(t.Context(), t.TempDir(), With(services("mine", "other")))
		require.ErrorContains(t, err, "belongs to another lake")

		_, err = Open(t.Context(), a.Path(""), With(services("elsewhere", "mine")))
		require.ErrorContains(t, err, "lacks its table t")
		_, err = Open(t.Context(), a.Path(""), With(Services{Storage: a.services.Storage}))
		require.ErrorContains(t, err, "set catalog in tarn.yaml")
		_, err = Open(t.Context(), createLake(t, t.TempDir()).Path(""), With(Services{Catalog: a.services.Catalog}))
		require.ErrorContains(t, err, "its catalog is in its database")
		require.EqualValues(t, 1, rows(t, a))
	})
}

func requireFiles(t *testing.T, l *Lake, table *Table) {
	t.Helper()
	present, err := l.store.List(tablesDir)
	require.NoError(t, err)
	for _, name := range append(table.MetadataFiles(), table.Files[0].Name) {
		require.True(t, slices.ContainsFunc(present, func(e storage.Entry) bool { return e.Name == name }), name)
	}
}

func TestAWrongCatalogIsNamedWithoutItsSecrets(t *testing.T) {
	const secret = "s3cr+t"
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/site/") {
			w.WriteHeader(http.StatusNotFound)
			fmt.Fprint(w, "<html></html>")
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusUnauthorized)
		if strings.HasSuffix(r.URL.Path, "/tokens") {
			fmt.Fprintf(w, `{"error":"invalid_client","error_description":"%s is wrong"}`, r.FormValue("client_secret"))
		} else {
			fmt.Fprintf(w, `{"error":{"message":"%s is wrong"}}`, r.Header.Get("Authorization"))
		}
	}))
	defer echo.Close()
	host := strings.TrimPrefix(echo.URL, "http://")
	for setting, want := range map[string]string{
		echo.URL + "?token=" + secret:              "Bearer *** is wrong",
		"http://tarn:" + secret + "@" + host:       "*** is wrong",
		"http://tarn:" + secret + "/x@" + host:     "must be a URL",
		"http://" + secret + "@" + host:            "CLIENT:SECRET",
		echo.URL + "?" + secret:                    "takes only the options",
		"thrift://" + host + "?token=" + secret:    "must be a URL",
		echo.URL + "/site":                         "404 Not Found, and not as an Iceberg REST catalog",
		"glue://Sales":                             "only a-z",
		echo.URL + "?oauth=tokens&token=" + secret: "oauth must be a URL",
	} {
		dir := t.TempDir()
		_, err := Create(t.Context(), dir, With(Services{Catalog: setting}))
		require.ErrorContains(t, err, want)
		require.True(t, strings.HasPrefix(err.Error(), "catalog"), err)
		require.NotContains(t, err.Error(), "s3cr")
		left, _ := os.ReadDir(dir)
		require.Empty(t, left)
	}
}
