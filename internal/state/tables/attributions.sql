CREATE TABLE IF NOT EXISTS tarn_attributions (name TEXT PRIMARY KEY, definition TEXT NOT NULL);
