-- transient
CREATE TABLE IF NOT EXISTS tarn_storage (url TEXT NOT NULL, lake_id TEXT NOT NULL, claimed BIGINT NOT NULL,
	database_file TEXT NOT NULL);
-- transient
CREATE TABLE IF NOT EXISTS tarn_manifests (table_name TEXT PRIMARY KEY, names TEXT NOT NULL);
