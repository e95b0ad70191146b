CREATE TABLE IF NOT EXISTS tarn_packs (session TEXT PRIMARY KEY, number BIGINT NOT NULL, place TEXT NOT NULL, claimed_at BIGINT NOT NULL);
CREATE TABLE IF NOT EXISTS tarn_streams (fingerprint TEXT PRIMARY KEY);
-- transient
CREATE TABLE IF NOT EXISTS tarn_ingesters (id TEXT PRIMARY KEY, seen_at BIGINT NOT NULL);
-- transient
CREATE TABLE IF NOT EXISTS tarn_shares (name TEXT PRIMARY KEY, ingester TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS tarn_webhooks (name TEXT PRIMARY KEY, position TEXT NOT NULL);
-- transient
CREATE TABLE IF NOT EXISTS tarn_servers (id TEXT PRIMARY KEY, seen_at BIGINT NOT NULL, report TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS tarn_unspilled_keys (id TEXT PRIMARY KEY);
