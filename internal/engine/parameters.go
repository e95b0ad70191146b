package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Fill writes expressions in the place of a statement's parameters, such as $start, but not inside texts or comments.
// It also takes the statement's semicolon away.
func (s *Session) Fill(ctx context.Context, text string, values map[string]string) (string, error) {
	tokens, err := s.Tokens(ctx, text)
	if err != nil {
		return "", err
	}
	var filled strings.Builder
	copied := 0
	for i, t := range tokens {
		name, value := t.Text, ""
		if name == "$" && i+1 < len(tokens) && tokens[i+1].Start == t.Start+1 {
			name += tokens[i+1].Text
		}
		switch {
		case name == ";" && i == len(tokens)-1:
		case !strings.HasPrefix(name, "$") || strings.Count(name, "$") > 1: // $$ quotes a text
			continue
		case values[name] == "":
			return "", fmt.Errorf("unknown parameter %s: there are %s", name, strings.Join(slices.Sorted(maps.Keys(values)), " and "))
		default:
			value = values[name]
		}
		filled.WriteString(text[copied:t.Start] + value)
		copied = t.Start + len(name)
	}
	return filled.String() + text[copied:], nil
}
