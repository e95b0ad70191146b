CREATE TABLE IF NOT EXISTS tarn_linked (
	table_name TEXT PRIMARY KEY,
	epoch TEXT NOT NULL,
	rows_sequence BIGINT NOT NULL,
	links_sequence BIGINT NOT NULL,
	applied_until BIGINT NOT NULL
);
