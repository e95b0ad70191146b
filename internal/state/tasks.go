package state

import (
	"context"
	"database/sql"
)

// Task is one part of a command's work, which another node may do. A call is all those that are offered together.
type Task struct {
	Call   string
	Number int
	Kind   string
	// Declined says that a node has failed at it, and left it to the command.
	Declined bool
}

// AddTask offers a task.
func (db *DB) AddTask(ctx context.Context, t Task, input []byte) error {
	_, err := db.ExecContext(ctx, `INSERT INTO tarn_tasks VALUES (?, ?, ?, ?, NULL, 0)`, t.Call, t.Number, t.Kind, string(input))
	return err
}

// OpenTasks lists those without an output, in order.
func (db *DB) OpenTasks(ctx context.Context) ([]Task, error) {
	return scanAll(ctx, db, func(rows *sql.Rows) (t Task, err error) {
		err = rows.Scan(&t.Call, &t.Number, &t.Kind, &t.Declined)
		return t, err
	}, `SELECT call_id, number, kind, declined > 0 FROM tarn_tasks WHERE output IS NULL ORDER BY number, call_id`)
}

// Calls lists those that have tasks.
func (db *DB) Calls(ctx context.Context) ([]string, error) {
	return scanAll(ctx, db, scanText, `SELECT DISTINCT call_id FROM tarn_tasks`)
}

// TaskInput is nil unless the task is still open to any node.
func (db *DB) TaskInput(ctx context.Context, t Task) ([]byte, error) {
	return db.taskText(ctx, `SELECT input FROM tarn_tasks WHERE call_id = ? AND number = ? AND output IS NULL AND declined = 0`, t)
}

// TaskOutput is nil until a node has done the task.
func (db *DB) TaskOutput(ctx context.Context, t Task) ([]byte, error) {
	return db.taskText(ctx, `SELECT output FROM tarn_tasks WHERE call_id = ? AND number = ? AND output IS NOT NULL`, t)
}

func (db *DB) taskText(ctx context.Context, query string, t Task) ([]byte, error) {
	found, err := scanAll(ctx, db, scanText, query, t.Call, t.Number)
	if len(found) == 0 {
		return nil, err
	}
	return []byte(found[0]), err
}

// FinishTask stores an output, unless there is one.
func (db *DB) FinishTask(ctx context.Context, t Task, output []byte) error {
	_, err := db.ExecContext(ctx, `UPDATE tarn_tasks SET output = ? WHERE call_id = ? AND number = ? AND output IS NULL`, string(output), t.Call, t.Number)
	return err
}

// DeclineTask leaves a task to the command that has offered it.
func (db *DB) DeclineTask(ctx context.Context, t Task) error {
	_, err := db.ExecContext(ctx, `UPDATE tarn_tasks SET declined = 1 WHERE call_id = ? AND number = ?`, t.Call, t.Number)
	return err
}

// RemoveCall removes its tasks.
func (db *DB) RemoveCall(ctx context.Context, call string) error {
	_, err := db.ExecContext(ctx, `DELETE FROM tarn_tasks WHERE call_id = ?`, call)
	return err
}
