package erase

import (
	"context"
	"database/sql"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tarn/internal/engine"
	"tarn/internal/identity"
	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/sketch"
)

// follow adds the anonymous ids that are linked to the users, prepares the search, and reports whether any was new.
func (f *forgetting) follow(ctx context.Context) (more bool, err error) {
	defer f.Lake.Lease()()
	policy := f.Lake.Privacy()
	users, err := policy.People(ctx, f.request.Users, nil)
	if err != nil {
		return false, err
	}
	tables, err := f.tables(ctx)
	if err != nil {
		return false, err
	}
	tables = slices.DeleteFunc(tables, func(t *lake.Table) bool { return ownerOf(t.Name) != t.Name })
	f.users = map[string]string{}
	var linked []string
	for _, t := range tables {
		f.users[t.Name] = t.Def.Roles.User
		links, err := identity.LinkedIDs(ctx, f.Lake, f.Engine, t.Name, users.IDs)
		if err != nil {
			return false, fmt.Errorf("find the linked ids in %s: %w", t.Name, err)
		}
		for _, link := range links {
			if _, known := slices.BinarySearch(f.request.Linked, link.AnonymousID); !known {
				linked = append(linked, link.AnonymousID)
			}
		}
	}
	for _, t := range tables {
		if linked, err = f.withoutUsers(ctx, t, linked); err != nil {
			return false, err
		}
	}
	if more = f.request.join(request{Linked: linked}); more || f.people == nil {
		if f.people, err = policy.People(ctx, f.request.Users, f.request.Linked); err != nil {
			return false, err
		}
		f.people.AddHashes(sketchHashes(f.people.IDs))
		f.rewriter = f.newRewriter(f.editor)
	}
	return more, nil
}

// withoutUsers leaves out the ids that are known users in a table. Anyone can send an alias that names one.
func (f *forgetting) withoutUsers(ctx context.Context, t *lake.Table, ids []string) ([]string, error) {
	if len(ids) == 0 || !identity.Linkable(t) {
		return ids, nil
	}
	literals := make([]string, len(ids))
	for i, id := range ids {
		literals[i] = engine.Literal(id)
	}
	query := fmt.Sprintf("SELECT DISTINCT %s FROM (%s) WHERE %[1]s IN (%[3]s)", schema.UserIDColumn, t.Relation(t.Files, lake.RelationOptions{Columns: t.ColumnsIn(schema.UserIDColumn)}), strings.Join(literals, ", "))
	err := f.Engine.Query(ctx, engine.Statement{SQL: query}, func(rows *sql.Rows) (err error) {
		for user := ""; err == nil && rows.Next(); {
			err = rows.Scan(&user)
			ids = slices.DeleteFunc(ids, func(id string) bool { return id == user })
		}
		return err
	})
	return ids, err
}

// sketchHashes are those of some ids. An imported sketch may have hashed a number as its eight bytes.
func sketchHashes(ids []string) (hashes []uint64) {
	for _, id := range ids {
		hashes = append(hashes, sketch.Hash([]byte(id)))
		if number, err := strconv.ParseInt(id, 10, 64); err == nil && strconv.FormatInt(number, 10) == id {
			hashes = append(hashes, sketch.Hash(binary.LittleEndian.AppendUint64(nil, uint64(number))))
		}
	}
	return hashes
}
