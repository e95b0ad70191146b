package lake

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"time"

	"tarn/internal/engine"
	"tarn/internal/state"
	"tarn/internal/storage"
)

// A sweep removes what its database does not know, so a storage must never meet another database than its own.
// Both hold the lake's id, and so does each node's folder.
const (
	// ClaimName is the file of the storage that holds the id.
	ClaimName = "lake"
	// ResultsDir is the folder of kept results.
	ResultsDir = "results"
	// pairingMark is the file of a folder that says which storage it was last used with.
	pairingMark = "storage.json"

	firstContact = 15 * time.Second
	// A node that has met its storage before starts without it after this long, so that it can collect.
	laterContact = 3 * time.Second
)

type pairing struct {
	URL      string `json:"url"`
	Endpoint string `json:"endpoint"`
	LakeID   string `json:"lake_id"`
}

func (l *Lake) lastPairing() (p pairing) {
	if content, err := storage.ReadFile(l.disk, pairingMark); err == nil {
		_ = json.Unmarshal(content, &p) // or it is written anew
	}
	return p
}

// pair refuses a database, a storage and a folder that do not belong together.
func (l *Lake) pair(ctx context.Context) error {
	last := l.lastPairing()
	if l.db == nil {
		return l.checkVacant(ctx)
	}
	stored, err := l.db.Storage(ctx)
	switch {
	case err != nil:
		return err
	case l.remote == nil && stored.URL == "":
		return l.checkCatalogsFolder(ctx)
	case stored.URL == "":
		return errors.New("its tables are in its folder: remove storage from tarn.yaml, or choose another --lake")
	case stored.URL != l.Root():
		return fmt.Errorf("its tables are in %s: set storage to that in tarn.yaml", stored.URL)
	case last.LakeID != "" && lineage(last.LakeID) != lineage(stored.LakeID):
		return fmt.Errorf("the folder belongs to another lake, in %s: choose another --lake", last.URL)
	}
	if paired := func() bool { return storage.Asked(l.disk, pairingMark) }; l.Shared() && !paired() {
		if err := l.checkFolderEmpty(paired, ""); err != nil {
			return err
		}
	}
	identity, err := l.db.Identity(ctx)
	if err == nil && stored.Claimed && stored.Claimant != identity && !l.fetched {
		stored, err = l.takeOver(ctx, stored, identity, last)
	}
	if err != nil {
		return err
	}
	l.remote.lakeID = stored.LakeID
	now := pairing{stored.URL, l.remote.bucket.Endpoint(), stored.LakeID}
	if err = l.meetStorage(ctx, stored, now == last); err == nil && !stored.Claimed {
		err = l.db.ConfirmStorage(ctx, identity)
	}
	if err == nil && now != last {
		err = l.notePairing(last, now)
	}
	if err == nil {
		l.remote.supply = engine.NewSupply(l.provide)
	}
	return err
}

// lineage is the part of a lake's id that a copy of its database keeps when it takes over.
func lineage(lakeID string) string {
	first, _, _ := strings.Cut(lakeID, "-")
	return first
}

func (l *Lake) notePairing(last, now pairing) error {
	if last.LakeID != "" && last.LakeID != now.LakeID { // a copy that lacks commits uses their numbers again
		if err := l.removeBelow(l.disk, idsDir); err != nil {
			return err
		}
	}
	content, _ := json.Marshal(now) // strings always encode
	draft := pairingMark + "." + uniqueName()
	if err := errors.Join(l.disk.MakeDir(storage.ScratchDir), storage.WriteFile(l.disk, draft, content)); err != nil {
		return err
	}
	return l.disk.Rename(draft, pairingMark)
}

// checkCatalogsFolder refuses a copy of a folder whose catalog is outside, since it would change the original's.
func (l *Lake) checkCatalogsFolder(ctx context.Context) error {
	if l.services.Catalog == "" || l.db.Kind == state.PostgreSQL { // which has checked the folder already
		return nil
	}
	recorded, recordedErr := l.db.Catalog(ctx)
	settled, err := l.db.Settled(ctx)
	if err = errors.Join(recordedErr, err); err != nil || recorded == "" || settled == "" || settled == l.Root() || sameFolder(settled, l.Root()) {
		return err
	}
	return fmt.Errorf("its catalog knows it by the folder %s: use it there, or take it from there with `tarn move --from` or `tarn backup`", settled)
}

func (l *Lake) meetStorage(ctx context.Context, stored state.Storage, metBefore bool) error {
	wait := firstContact
	if metBefore {
		wait = laterContact
	}
	if !stored.Claimed {
		if err := storage.WriteFile(l.remote.bucket, ClaimName, []byte(stored.LakeID+"\n")); err != nil && !errors.Is(err, os.ErrExist) {
			return storageError(err)
		}
	}
	err := l.checkClaim(ctx, wait)
	if metBefore && errors.Is(err, storage.ErrUnavailable) && !errors.Is(err, storage.ErrRejected) {
		slog.Warn("storage does not answer", "error", err)
		return nil
	}
	return err
}

// takeOver lets a copy of the database have the storage, once somebody has removed the original's claim. The lake gets
// a new id, which shuts the original out. Nodes that start together choose the same.
func (l *Lake) takeOver(ctx context.Context, stored state.Storage, identity string, last pairing) (state.Storage, error) {
	successor := state.Storage{URL: stored.URL, LakeID: lineage(stored.LakeID) + "-" + shortHash(stored.LakeID, identity)}
	id, err := l.claimant(ctx, firstContact)
	if err != nil || id == successor.LakeID { // another node has just done it
		return successor, err
	} else if id != "" || last.URL != "" && last.Endpoint != l.remote.bucket.Endpoint() {
		return stored, fmt.Errorf("its database is a copy, and storage %s can have only one: if the original is out of use, and this has all its commits, remove %s",
			stored.URL, l.Where(ClaimName))
	}
	return successor, l.db.SetStorage(ctx, successor.URL, successor.LakeID)
}

// claimant is the id of the lake that the storage belongs to, if any.
func (l *Lake) claimant(ctx context.Context, wait time.Duration) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	r, err := l.remote.bucket.OpenContext(ctx, ClaimName)
	if isMissing(err) {
		return "", nil
	} else if err != nil {
		return "", storageError(err)
	}
	defer r.Close()
	id, err := io.ReadAll(io.NewSectionReader(r, 0, min(r.Size(), 100)))
	return strings.TrimSpace(string(id)), err
}

// checkClaim makes sure that the storage is this lake's.
func (l *Lake) checkClaim(ctx context.Context, wait time.Duration) error {
	if l.remote == nil {
		return nil
	}
	id, err := l.claimant(ctx, wait)
	switch {
	case err != nil:
		return err
	case id == "":
		return fmt.Errorf("storage %s does not hold this lake: check AWS_ENDPOINT_URL", l.Root())
	case id != l.remote.lakeID:
		return l.foreignStorage()
	}
	return nil
}

// checkVacant is for a lake that has no database yet.
func (l *Lake) checkVacant(ctx context.Context) error {
	if last := l.lastPairing(); last.URL != "" {
		return fmt.Errorf("the folder belongs to the lake in %s: set storage and database in tarn.yaml as they were, or choose another --lake", last.URL)
	} else if l.remote == nil || l.inheritedID() != "" {
		return nil
	}
	if id, err := l.claimant(ctx, firstContact); id == "" || err != nil {
		return err
	}
	var err error
	if l.db, err = l.openDatabase(ctx); isMissing(err) { // else another node has just made the lake
		return l.foreignStorage()
	} else if err != nil {
		return err
	}
	return l.pair(ctx)
}

func (l *Lake) foreignStorage() error {
	return fmt.Errorf("storage %s holds a lake with another database: set database or --lake as that lake has them, or choose another prefix", l.Root())
}

func storageError(err error) error {
	return fmt.Errorf("storage: %w; check storage in tarn.yaml, AWS_ENDPOINT_URL and the AWS credentials", err)
}

// adoptStorage is part of making a new database.
func (l *Lake) adoptStorage(ctx context.Context, db *state.DB) error {
	if l.remote == nil {
		return nil
	}
	return db.SetStorage(ctx, l.Root(), cmp.Or(l.inheritedID(), uniqueName()))
}
