-- transient
CREATE TABLE IF NOT EXISTS tarn_sessions (hash TEXT PRIMARY KEY, kind TEXT NOT NULL, key_id TEXT NOT NULL, expires_at BIGINT NOT NULL);
