-- transient
CREATE TABLE IF NOT EXISTS tarn_processes (id TEXT PRIMARY KEY, seen_at BIGINT NOT NULL, barrier BIGINT NOT NULL);
-- transient
CREATE TABLE IF NOT EXISTS tarn_locks (name TEXT PRIMARY KEY, process TEXT NOT NULL, token TEXT NOT NULL);
-- transient
CREATE TABLE IF NOT EXISTS tarn_epochs (name TEXT PRIMARY KEY, number BIGINT NOT NULL, began_at BIGINT NOT NULL);
-- transient
CREATE TABLE IF NOT EXISTS tarn_folders (place TEXT PRIMARY KEY, erasure BIGINT NOT NULL, served_at BIGINT NOT NULL, used_at BIGINT NOT NULL);
