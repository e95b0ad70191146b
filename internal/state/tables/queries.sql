CREATE TABLE IF NOT EXISTS tarn_queries (id TEXT NOT NULL, table_name TEXT NOT NULL, shape TEXT NOT NULL, table_use TEXT NOT NULL,
	runs BIGINT NOT NULL, rollup_runs BIGINT NOT NULL, cached_runs BIGINT NOT NULL, elapsed_us BIGINT NOT NULL,
	bytes BIGINT NOT NULL, files_read BIGINT NOT NULL, files_total BIGINT NOT NULL, range_seconds BIGINT NOT NULL,
	first_at BIGINT NOT NULL, last_at BIGINT NOT NULL, PRIMARY KEY (id, table_name));
CREATE TABLE IF NOT EXISTS tarn_rollup_hits (name TEXT PRIMARY KEY, hits BIGINT NOT NULL, last_at BIGINT NOT NULL);
CREATE INDEX IF NOT EXISTS tarn_queries_by_age ON tarn_queries (last_at);
