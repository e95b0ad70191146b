-- transient
CREATE TABLE IF NOT EXISTS tarn_tasks (call_id TEXT NOT NULL, number BIGINT NOT NULL, kind TEXT NOT NULL, input TEXT NOT NULL,
	output TEXT, declined BIGINT NOT NULL, PRIMARY KEY (call_id, number));
