CREATE TABLE IF NOT EXISTS tarn_privacy (one BIGINT PRIMARY KEY, secret TEXT NOT NULL, list_version BIGINT NOT NULL);
CREATE TABLE IF NOT EXISTS tarn_suppressed (hash BIGINT PRIMARY KEY, standing BIGINT NOT NULL, list_version BIGINT NOT NULL);
CREATE INDEX IF NOT EXISTS tarn_suppressed_by_version ON tarn_suppressed (list_version);
CREATE TABLE IF NOT EXISTS tarn_mentions (hash BIGINT PRIMARY KEY, start_hash BIGINT NOT NULL, bytes BIGINT NOT NULL);
CREATE TABLE IF NOT EXISTS tarn_forgetting (id TEXT PRIMARY KEY, sealed TEXT NOT NULL);
