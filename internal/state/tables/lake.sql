-- transient
CREATE TABLE IF NOT EXISTS tarn_lake (format_version BIGINT NOT NULL, swept_at BIGINT NOT NULL);
CREATE TABLE IF NOT EXISTS tarn_keys (id TEXT PRIMARY KEY, hash TEXT NOT NULL UNIQUE, public_token TEXT NOT NULL,
	role TEXT NOT NULL, app TEXT NOT NULL, table_name TEXT NOT NULL, created_at BIGINT NOT NULL, revoked_at BIGINT NOT NULL);
CREATE TABLE IF NOT EXISTS tarn_ingested (stream_partition TEXT PRIMARY KEY, position TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS tarn_dropped (table_name TEXT PRIMARY KEY, dropped_at BIGINT NOT NULL);
CREATE TABLE IF NOT EXISTS tarn_audiences (name TEXT PRIMARY KEY, table_name TEXT NOT NULL, definition TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS tarn_sources (name TEXT PRIMARY KEY, definition TEXT NOT NULL, last_poll TEXT NOT NULL,
	passed_over TEXT NOT NULL);
-- transient
CREATE TABLE IF NOT EXISTS tarn_leases (id TEXT PRIMARY KEY, started_at BIGINT NOT NULL, renewed_at BIGINT NOT NULL);
-- transient
CREATE TABLE IF NOT EXISTS tarn_unreferenced (name TEXT PRIMARY KEY, since BIGINT NOT NULL);
