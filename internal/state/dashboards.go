package state

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"strings"

	"tarn/internal/schema"
)

// SavedView is a view on a dashboard.
type SavedView struct {
	ID, Title              string
	Dashboard, DashboardID string
	// List is the dimension whose top values it shows, or empty for the time series.
	List string
	// Query is the view as a URL's parameters.
	Query string
}

// The refusals of a change to a dashboard.
var (
	ErrNoDashboard   = errors.New("there is no such dashboard or view: it may have been removed")
	ErrDashboardName = errors.New("another dashboard has that name")
	ErrDashboardFull = errors.New("the dashboard has as many views as it may: remove one, or save to another")
)

// SavedViews lists the views by their dashboard's name, and then by their place on it.
func (db *DB) SavedViews(ctx context.Context) ([]SavedView, error) {
	return scanAll(ctx, db, func(rows *sql.Rows) (v SavedView, err error) {
		err = rows.Scan(&v.ID, &v.Title, &v.Dashboard, &v.DashboardID, &v.List, &v.Query)
		return v, err
	}, `SELECT v.id, v.title, d.name, d.id, v.list, v.query
		FROM tarn_dashboard_views v JOIN tarn_dashboards d ON d.id = v.dashboard ORDER BY lower(d.name), d.id, v.place`)
}

// changeDashboards keeps only those with views.
func (db *DB) changeDashboards(ctx context.Context, change func(*Tx) error) error {
	return db.transact(ctx, func(tx *Tx) error {
		if err := change(tx); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `DELETE FROM tarn_dashboards WHERE id NOT IN (SELECT dashboard FROM tarn_dashboard_views)`)
		return err
	})
}

func newDashboardID() string { return strings.ToLower(rand.Text()[:10]) }

// dashboardNamed gives an empty id if there is none.
func dashboardNamed(ctx context.Context, tx *Tx, name string) (id string, err error) {
	err = tx.QueryRowContext(ctx, `SELECT coalesce(min(id), '') FROM tarn_dashboards WHERE name = ?`, name).Scan(&id)
	return id, err
}

// AddView puts a view last on the dashboard of its name, which it makes if there is none. It fills in both ids.
func (db *DB) AddView(ctx context.Context, v *SavedView) error {
	return db.changeDashboards(ctx, func(tx *Tx) (err error) {
		if v.DashboardID, err = dashboardNamed(ctx, tx, v.Dashboard); err == nil && v.DashboardID == "" {
			v.DashboardID = newDashboardID()
			_, err = tx.ExecContext(ctx, `INSERT INTO tarn_dashboards VALUES (?, ?)`, v.DashboardID, v.Dashboard)
		}
		if err != nil {
			return err
		}
		var views, last int64
		err = tx.QueryRowContext(ctx, `SELECT count(*), coalesce(max(place), 0) FROM tarn_dashboard_views WHERE dashboard = ?`, v.DashboardID).Scan(&views, &last)
		if err != nil {
			return err
		} else if views >= schema.MaxDashboardViews {
			return ErrDashboardFull
		}
		v.ID = newDashboardID()
		_, err = tx.ExecContext(ctx, `INSERT INTO tarn_dashboard_views VALUES (?, ?, ?, ?, ?, ?)`, v.ID, v.DashboardID, last+1, v.Title, v.List, v.Query)
		return err
	})
}

// changedSome takes the outcome of a statement that names a dashboard or a view.
func changedSome(result sql.Result, err error) error {
	if changed, err := changedAny(result, err); changed || err != nil {
		return err
	}
	return ErrNoDashboard
}

// RenameDashboard keeps its id, and so its address.
func (db *DB) RenameDashboard(ctx context.Context, id, name string) error {
	return db.changeDashboards(ctx, func(tx *Tx) error {
		if other, err := dashboardNamed(ctx, tx, name); err != nil {
			return err
		} else if other != "" && other != id {
			return ErrDashboardName
		}
		return changedSome(tx.ExecContext(ctx, `UPDATE tarn_dashboards SET name = ? WHERE id = ?`, name, id))
	})
}

// DeleteDashboard removes one with its views.
func (db *DB) DeleteDashboard(ctx context.Context, id string) error {
	return db.changeDashboards(ctx, func(tx *Tx) error {
		return changedSome(tx.ExecContext(ctx, `DELETE FROM tarn_dashboard_views WHERE dashboard = ?`, id))
	})
}

// RenameView gives a view another title.
func (db *DB) RenameView(ctx context.Context, id, title string) error {
	return changedSome(db.ExecContext(ctx, `UPDATE tarn_dashboard_views SET title = ? WHERE id = ?`, title, id))
}

// RewriteView changes what a view shows, if it is still there.
func (db *DB) RewriteView(ctx context.Context, id, query string) error {
	_, err := db.ExecContext(ctx, `UPDATE tarn_dashboard_views SET query = ? WHERE id = ?`, query, id)
	return err
}

// AdvanceView has a view trade places with the one before it, if there is one.
func (db *DB) AdvanceView(ctx context.Context, id string) error {
	return db.changeDashboards(ctx, func(tx *Tx) error {
		var dashboard string
		var own, before int64
		err := tx.QueryRowContext(ctx, `SELECT v.dashboard, v.place,
			(SELECT coalesce(max(o.place), v.place) FROM tarn_dashboard_views o WHERE o.dashboard = v.dashboard AND o.place < v.place)
			FROM tarn_dashboard_views v WHERE v.id = ?`, id).Scan(&dashboard, &own, &before)
		if errors.Is(err, sql.ErrNoRows) {
			return ErrNoDashboard
		} else if err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `UPDATE tarn_dashboard_views SET place = ? - place WHERE dashboard = ? AND place IN (?, ?)`, own+before, dashboard, own, before)
		return err
	})
}

// DeleteView removes a view, and with the last one its dashboard.
func (db *DB) DeleteView(ctx context.Context, id string) error {
	return db.changeDashboards(ctx, func(tx *Tx) error {
		return changedSome(tx.ExecContext(ctx, `DELETE FROM tarn_dashboard_views WHERE id = ?`, id))
	})
}
