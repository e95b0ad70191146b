// Package erase makes data physically gone: a person everywhere, or the values that a new anonymize rule is about.
//
// Every step can be repeated. Between steps it waits for the work that began before, in any process, since that may
// still write what it read.
package erase

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"tarn/internal/archive"
	"tarn/internal/derive"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/rollup"
	"tarn/internal/schema"
	"tarn/internal/stream"
)

// Eraser erases in one lake. Its caller must hold no lease.
type Eraser struct {
	Lake    *lake.Lake
	Engine  *engine.Engine
	Stream  stream.Source
	Archive *archive.Archive
	// Say, if set, hears of each step and of long waits.
	Say func(string)
}

func (e *Eraser) say(what string) {
	if e.Say != nil {
		e.Say(what)
	}
}

func (e *Eraser) sayWaiting() { e.say("waiting for the loads, queries and jobs that began earlier") }

func (e *Eraser) awaitOthers(ctx context.Context) error { return e.Lake.AwaitLeases(ctx, e.sayWaiting) }

// tables are the current states of all tables, each before its companions.
func (e *Eraser) tables(ctx context.Context) (tables []*lake.Table, err error) {
	names, err := e.Lake.Tables(ctx)
	slices.Sort(names)
	for i := 0; err == nil && i < len(names); i++ {
		var t *lake.Table
		if t, err = e.Lake.Find(ctx, names[i]); t != nil {
			tables = append(tables, t)
		}
	}
	return tables, err
}

func ownerOf(table string) string {
	if owner, ok := schema.Owner(table); ok {
		return owner
	}
	return table
}

func isKept(table string) bool { return table == ownerOf(table)+schema.KeptSketchesSuffix }

// hasOwnRows reports whether a table's rows must be edited, since nothing makes them anew.
func hasOwnRows(t *lake.Table) bool { return !derive.IsDerived(t) && !isKept(t.Name) }

// refresh makes a table's derived data anew wherever its rows have changed.
func (e *Eraser) refresh(ctx context.Context, table string) error {
	if err := errors.Join(derive.RefreshExisting(ctx, e.Lake, e.Engine, table), rollup.Refresh(ctx, e.Lake, e.Engine, table)); err != nil {
		return fmt.Errorf("refresh what is derived from %s: %w", table, err)
	}
	return nil
}

// purge ends the history of the chosen tables, and removes every file that no table needs.
func (e *Eraser) purge(ctx context.Context, chosen func(*lake.Table) bool) (purged []string, files int, err error) {
	tables, err := e.tables(ctx)
	if err != nil {
		return nil, 0, err
	}
	for _, t := range tables {
		if chosen(t) {
			release := e.Lake.Lease()
			err := e.Lake.Purge(ctx, t.Name)
			if release(); err != nil {
				return nil, 0, err
			}
			purged = append(purged, t.Name)
		}
	}
	began := time.Now()
	if files, err = e.Lake.SweepNow(ctx, e.sayWaiting); err != nil {
		return nil, 0, err
	}
	return purged, files, e.cleanFolders(ctx, began)
}

// erasedMark is an empty file, which tells servers by its time that they must empty their caches.
const erasedMark = "locks/erased"

// Last is when something was last erased from a lake, or the zero time.
func Last(l *lake.Lake) time.Time {
	info, err := os.Stat(l.Path(erasedMark))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}
