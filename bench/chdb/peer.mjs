// Runs statements on embedded ClickHouse, whose folder is the first argument.
// Package peer describes what it reads and writes.
import { json } from "node:stream/consumers";
import { Session } from "chdb";

const statements = /** @type {string[]} */ (await json(process.stdin));
const clickhouse = new Session(process.argv[2]);
clickhouse.query("SET output_format_json_quote_64bit_integers = 0, session_timezone = 'UTC'");

/**
 * @param {string} statement
 * @returns {{nanoseconds: number, rows: unknown[][]}}
 */
function run(statement) {
  const start = process.hrtime.bigint();
  const lines = clickhouse.query(statement, "JSONCompactEachRow");
  const nanoseconds = Number(process.hrtime.bigint() - start);
  return { nanoseconds, rows: lines.split("\n").filter(Boolean).map((line) => JSON.parse(line)) };
}

console.log(JSON.stringify(statements.map(run)));
clickhouse.close();
