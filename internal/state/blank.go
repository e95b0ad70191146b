package state

import "context"

// Blank reports whether an SQLite database holds nothing but what every new one has, and what a process notes about itself.
func (db *DB) Blank(ctx context.Context) (bool, error) {
	var probe string
	err := db.QueryRowContext(ctx, `SELECT 'SELECT ' || group_concat('NOT EXISTS (SELECT 1 FROM "' || name || '")', ' AND ') FROM sqlite_master
		WHERE type = 'table' AND name NOT LIKE 'river%' AND name NOT LIKE 'sqlite%' AND name NOT IN ('iceberg_namespace_properties',
			'tarn_lake', 'tarn_settled', 'tarn_privacy', 'tarn_leases', 'tarn_scheduler', 'tarn_nodes', 'tarn_duties', 'tarn_queries')`).Scan(&probe)
	blank := false
	if err == nil {
		err = db.QueryRowContext(ctx, probe).Scan(&blank)
	}
	return blank, err
}
