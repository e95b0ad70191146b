package catalog

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"
	"github.com/cenkalti/backoff/v5"

	"tarn/internal/state"
)

const (
	callTimeout = 20 * time.Second
	callTries   = 4
	firstPause  = 100 * time.Millisecond
)

// remote is the connection to an outside catalog, which is made when it is first needed.
type remote struct {
	*address
	io      iceberg.Properties
	library atomic.Pointer[client]
}

// call tries again after passing errors, so use must be safe to repeat.
func (r *remote) call(ctx context.Context, use func(context.Context, client) error) error {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.Multiplier = firstPause, 3
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := r.try(ctx, use)
		// Glue also answers so when the table's description or another parameter was changed at the same time.
		if err != nil && !isPassing(err) && !errors.As(err, new(*types.ConcurrentModificationException)) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxTries(callTries))
	if err != nil {
		return failure{r.address, err}
	}
	return nil
}

func (r *remote) try(ctx context.Context, use func(context.Context, client) error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if r.library.Load() == nil {
		library, err := r.connect(ctx, r.io)
		if err != nil {
			return err
		}
		r.library.Store(&library)
	}
	return use(ctx, *r.library.Load())
}

func (r *remote) findNamespace(ctx context.Context, library client) error {
	_, err := library.LoadNamespaceProperties(ctx, table.Identifier{r.namespace})
	return err
}

func (r *remote) Check(ctx context.Context) error {
	err := r.call(ctx, r.findNamespace)
	if isPassing(err) { // it has answered at this address before
		slog.Warn("starting without the catalog", "error", err)
		return nil
	}
	return err
}

// takeNamespace makes the namespace if there is none, and refuses one with tables that lie outside the lake.
func (c *outside) takeNamespace(ctx context.Context) error {
	var names []string
	err := c.call(ctx, func(ctx context.Context, library client) error {
		err := c.findNamespace(ctx, library)
		if errors.Is(err, catalog.ErrNoSuchNamespace) {
			err = library.CreateNamespace(ctx, table.Identifier{c.namespace}, iceberg.Properties{})
		}
		if err != nil && !errors.Is(err, catalog.ErrNamespaceAlreadyExists) {
			return err
		}
		for identifier, err := range library.ListTables(ctx, table.Identifier{c.namespace}) {
			if err != nil {
				return err
			}
			name := catalog.ObjectNameFromIdent(identifier)
			if strings.HasPrefix(name, underscored+"_") {
				name = name[len(underscored):]
			}
			names = append(names, name)
		}
		return nil
	})
	for i := 0; i < len(names) && err == nil; i++ {
		_, err = c.load(ctx, names[i])
	}
	return err
}

// readdress takes a new address for the lake's catalog if it leads to the same tables, as far as they have come.
func (c *outside) readdress(ctx context.Context, recorded string) error {
	names, err := c.Tables(ctx)
	if err != nil {
		return err
	}
	for _, name := range names {
		note, err := c.lake.DB.TableNote(ctx, name)
		if err != nil {
			return err
		}
		p, err := c.load(ctx, name)
		if err != nil && !errors.Is(err, errForeign) {
			return err
		}
		if found := noteOf(p.Metadata); note.Standing == state.TableLive && (found.UUID != note.UUID || found.Sequence < note.Sequence) {
			return mismatch(fmt.Sprintf("is %s, and %s lacks its table %s: set catalog back, or run `tarn move`", recorded, c.address, name))
		}
	}
	if len(names) == 0 {
		if err := c.takeNamespace(ctx); err != nil {
			return err
		}
	}
	return c.lake.DB.SetCatalog(ctx, c.String())
}
