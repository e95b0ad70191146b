-- transient
CREATE TABLE IF NOT EXISTS tarn_catalog (one BIGINT PRIMARY KEY, address TEXT NOT NULL);
-- transient
CREATE TABLE IF NOT EXISTS tarn_catalog_tables (table_name TEXT PRIMARY KEY, uuid TEXT NOT NULL, last_sequence BIGINT NOT NULL, standing BIGINT NOT NULL);
-- transient
CREATE TABLE IF NOT EXISTS tarn_journey (one BIGINT PRIMARY KEY, other TEXT NOT NULL, stage BIGINT NOT NULL);
-- transient
CREATE TABLE IF NOT EXISTS tarn_settled (one BIGINT PRIMARY KEY, root TEXT NOT NULL);
