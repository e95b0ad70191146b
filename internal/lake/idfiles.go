package lake

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"tarn/internal/storage"
)

// A run is ids/TABLE/EPOCH-KIND-FIRST-LAST-RANDOM.ids, and holds the ids that the commits FIRST to LAST brought. It gets that
// name once it is durable, and never changes, so processes need no lock.
const (
	idsDir      = "ids"
	idRunFormat = "%16s-%16s-%d-%d-"
	idSuffix    = ".ids"
	idDraft     = ".draft"
	// idVersion changes with the way in which entries are made.
	idVersion = 3
	// restoredProperty changes when rows come back under old commits' numbers. That starts a new epoch.
	restoredProperty = "tarn.restored"

	// maxRunBytes bounds the time that one merge takes, and lets old runs stay old, so that live events pass them over.
	maxRunBytes = 4 << 30
	// abandonedAfter is the age at which a draft is taken for that of a dead process.
	abandonedAfter = 24 * time.Hour
)

type idRun struct {
	storage.Entry
	first, last int64
	filtered    bool
}

func idDraftName(table string) string { return path.Join(idsDir, table, uniqueName()+idDraft) }

func (t *Table) idEpoch() string { return shortHash(idVersion, t.UUID, t.Properties[restoredProperty]) }

func (t *Table) idRunName(draft, kind string, first, last int64) string {
	return path.Join(idsDir, t.Name, fmt.Sprintf(idRunFormat, t.idEpoch(), kind, first, last)+runSalt(draft)+idSuffix)
}

// idRuns lists the table's runs by kind, and the files that are of no use.
func (t *Table) idRuns() (runs map[string][]idRun, waste []string, err error) {
	entries, err := t.lake.disk.List(path.Join(idsDir, t.Name))
	runs, current := map[string][]idRun{}, t.idEpoch()
	listed := map[string]bool{}
	for _, entry := range entries {
		listed[entry.Name] = true
	}
	for _, entry := range entries {
		var epoch, kind string
		run := idRun{Entry: entry, filtered: listed[filterName(entry.Name)]}
		_, unnamed := fmt.Sscanf(path.Base(entry.Name), idRunFormat, &epoch, &kind, &run.first, &run.last)
		stem, isFilter := strings.CutSuffix(entry.Name, filterSuffix)
		switch ours := unnamed == nil && epoch == current; {
		case ours && !isFilter:
			runs[kind] = append(runs[kind], run)
		case ours && listed[stem+idSuffix]:
		case !strings.HasSuffix(entry.Name, idDraft) || time.Since(entry.Modified) > abandonedAfter:
			waste = append(waste, entry.Name)
		}
	}
	return runs, waste, err
}

// chain is chainAfter from the first commit on.
func chain(runs []idRun) (picked []idRun, needless []string) { return chainAfter(runs, 0) }

// chainAfter picks runs that cover the commits after one, without a gap. It also names those that they make needless.
func chainAfter(runs []idRun, through int64) (picked []idRun, needless []string) {
	slices.SortFunc(runs, func(a, b idRun) int { return cmp.Or(cmp.Compare(a.first, b.first), cmp.Compare(b.last, a.last)) })
	for _, run := range runs {
		if run.last <= through {
			needless = append(needless, run.Name)
		} else if run.first <= through+1 {
			picked, through = append(picked, run), run.last
		}
	}
	return picked, needless
}

func (l *Lake) openRuns(runs []idRun) (files []*runReader, err error) {
	for _, run := range runs {
		file, err := openRun(l.disk, run.Name)
		if err != nil {
			closeAll(files)
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}

// TidyIDs merges the newest runs of the table's id index, so that a search has few to look at, and gives the large ones filters.
func (t *Table) TidyIDs(ctx context.Context) error {
	if err := t.mergeNewestIDs(ctx); err != nil {
		return err
	}
	all, waste, err := t.idRuns()
	if err != nil {
		return err
	}
	for _, runs := range all {
		for _, run := range runs {
			if run.filtered || run.Size < leastFilteredBytes || ctx.Err() != nil {
				continue
			}
			if err := writeFilter(t.lake.disk, run.Name); err != nil && !isMissing(err) && !t.lake.dropDamagedRun(err) {
				return fmt.Errorf("filter the id index of %s: %w", t.Name, err)
			}
		}
	}
	return t.lake.removeAll(waste)
}

func (t *Table) mergeNewestIDs(ctx context.Context) error {
	var waste []string
	all, _, err := t.idRuns()
	if err != nil {
		return err
	}
	for kind, rest := range all {
		// The index of a node that has joined late, or paused, has gaps.
		for len(rest) > 0 {
			runs, needless := chainAfter(rest, slices.MinFunc(rest, func(a, b idRun) int { return cmp.Compare(a.first, b.first) }).first-1)
			rest, waste = rest[len(runs)+len(needless):], append(waste, needless...)
			if runs = mergeable(runs); len(runs) < 2 || ctx.Err() != nil {
				continue
			}
			if err := t.mergeIDs(kind, runs); err != nil {
				return fmt.Errorf("merge the id index of %s: %w", t.Name, err)
			}
			for _, run := range runs {
				waste = append(waste, run.Name)
			}
		}
	}
	return t.lake.removeAll(waste)
}

// mergeable is the newest runs, back to one that is much larger than all that follow it. So an id is copied a few times only.
func mergeable(runs []idRun) []idRun {
	const smallBytes, mostRuns = 1 << 20, 64
	var total int64
	for i, run := range slices.Backward(runs) {
		if total > 0 && run.Size > max(smallBytes, total+total/4) || total+run.Size > maxRunBytes || len(runs)-i > mostRuns {
			return runs[i+1:]
		}
		total += max(run.Size, 1)
	}
	return runs
}

func (t *Table) mergeIDs(kind string, runs []idRun) error {
	files, err := t.lake.openRuns(runs)
	if err != nil {
		return err
	}
	defer closeAll(files)
	draft := idDraftName(t.Name)
	if err := writeRun(t.lake.disk, draft, func(add func(idEntry)) error { return mergeRuns(files, add) }); err != nil {
		return err
	}
	return t.lake.disk.Rename(draft, t.idRunName(draft, kind, runs[0].first, runs[len(runs)-1].last))
}

// DropIDs removes a table's id index, which the next write builds again.
func (l *Lake) DropIDs(table string) error { return l.removeBelow(l.disk, path.Join(idsDir, table)) }
