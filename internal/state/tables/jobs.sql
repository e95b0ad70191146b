CREATE TABLE IF NOT EXISTS tarn_scheduler (name TEXT PRIMARY KEY, revision BIGINT NOT NULL, leader TEXT NOT NULL);
-- transient
CREATE TABLE IF NOT EXISTS tarn_nodes (id TEXT PRIMARY KEY, seen_at BIGINT NOT NULL, record TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS tarn_duties (name TEXT NOT NULL, table_name TEXT NOT NULL, node TEXT NOT NULL, runs BIGINT NOT NULL,
	failures BIGINT NOT NULL, finished_at BIGINT NOT NULL, error TEXT NOT NULL, PRIMARY KEY (name, table_name));
CREATE TABLE IF NOT EXISTS tarn_jobs (name TEXT PRIMARY KEY, revision BIGINT NOT NULL, record TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS tarn_runs (job_id TEXT NOT NULL, start_at BIGINT NOT NULL, revision BIGINT NOT NULL, record TEXT NOT NULL,
	error TEXT NOT NULL, logged_at BIGINT NOT NULL, log TEXT NOT NULL, PRIMARY KEY (job_id, start_at));
CREATE INDEX IF NOT EXISTS tarn_runs_by_revision ON tarn_runs (revision);
