package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/peterh/liner"

	"tarn/internal/app"
	"tarn/internal/schema"
)

const shellHelp = `End a query with a semicolon. Tab completes names, the arrows and Ctrl-R go through history, and Ctrl-C stops a query.
  .tables          list the tables
  .columns TABLE   list a table's columns
  .explain         say from now on how answers are made, or stop saying so
  .quit            or Ctrl-D`

// shell reads queries from a terminal.
type shell struct {
	*sqlCommand
	globals *globals
	app     *app.App
	editor  *liner.State
	history string // a path, or empty
}

func (c *sqlCommand) runShell(ctx context.Context, g *globals, a *app.App) error {
	// An interrupt is now for one query at a time.
	ctx = context.WithoutCancel(ctx)
	signal.Reset(os.Interrupt, syscall.SIGTERM)
	s := &shell{sqlCommand: c, globals: g, app: a, editor: liner.NewLiner()}
	defer s.editor.Close()
	s.editor.SetCtrlCAborts(true)
	s.editor.SetMultiLineMode(true)
	s.editor.SetTabCompletionStyle(liner.TabPrints)
	s.readHistory()
	notef("Type a SELECT and a semicolon, or .help.")

	pending := ""
	for {
		s.editor.SetWordCompleter(func(line string, at int) (string, []string, string) {
			before, after := string([]rune(line)[:at]), string([]rune(line)[at:])
			typed, choices := a.Complete(ctx, pending+before, after)
			return strings.TrimSuffix(before, typed), choices, after
		})
		prompt := "tarn> "
		if pending != "" {
			prompt = "  ... "
		}
		line, err := s.editor.Prompt(prompt)
		switch command := strings.TrimRight(strings.TrimSpace(line), ";"); {
		case errors.Is(err, liner.ErrPromptAborted):
			pending = ""
		case errors.Is(err, io.EOF), pending == "" && (command == ".quit" || command == ".exit" || command == "exit" || command == "quit"):
			return nil
		case err != nil:
			return err
		case pending == "" && strings.HasPrefix(command, "."):
			s.remember(command)
			s.obey(ctx, command)
		default:
			pending = s.take(ctx, pending+strings.ReplaceAll(line, lineBreak, "\n")+"\n")
		}
	}
}

// take runs the whole statements of text, and returns what is left of it.
func (s *shell) take(ctx context.Context, text string) string {
	statements, rest, err := s.app.Statements(ctx, s.Engine, text)
	if err != nil {
		notef("error: %v", err)
	}
	for _, statement := range statements {
		s.remember(statement + ";")
		if !s.run(ctx, statement) {
			return ""
		}
	}
	return rest
}

func (s *shell) obey(ctx context.Context, command string) {
	switch name, argument, _ := strings.Cut(command, " "); name {
	case ".tables":
		s.run(ctx, "SHOW TABLES")
	case ".columns":
		s.run(ctx, "SELECT column_name, column_type FROM (DESCRIBE "+argument+")")
	case ".explain":
		s.Explain = !s.Explain
		notef("explain: %t", s.Explain)
	case ".help":
		notef("%s", shellHelp)
	default:
		notef("error: %v", schema.NotFound("command", name, []string{".tables", ".columns", ".explain", ".help", ".quit"}))
	}
}

func (s *shell) run(ctx context.Context, statement string) (ok bool) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	start := time.Now()
	err := s.print(ctx, s.globals, s.app, statement)
	switch {
	case err == nil:
		notef("(%s)", time.Since(start).Round(100*time.Microsecond))
	case ctx.Err() != nil:
		notef("interrupted")
	default:
		notef("error: %v", err)
	}
	return err == nil
}

// readHistory lets the shell work without one.
func (s *shell) readHistory() {
	dir, err := os.UserCacheDir()
	if dir = filepath.Join(dir, "tarn"); err != nil || os.MkdirAll(dir, 0o700) != nil {
		return
	}
	s.history = filepath.Join(dir, "sql-history")
	if file, err := os.Open(s.history); err == nil {
		defer file.Close()
		_, _ = s.editor.ReadHistory(file)
	}
}

// lineBreak stands for one in history, which has one line for each entry. A space would make the rest of a query part of
// a comment that ends a line.
const lineBreak = " ↵ "

func (s *shell) remember(entry string) {
	s.editor.AppendHistory(strings.ReplaceAll(entry, "\n", lineBreak))
	if file, err := os.OpenFile(s.history, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600); err == nil {
		defer file.Close()
		_, _ = s.editor.WriteHistory(file)
	}
}
