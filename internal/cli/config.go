package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"go.yaml.in/yaml/v3"
)

// readConfig checks the process settings. Tarn has none so far, and to pass over one, such as where to store data,
// would be worse than to refuse it.
func readConfig(path string) error {
	name := cmp.Or(path, "tarn.yaml")
	text, err := os.ReadFile(name)
	if path == "" && errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var settings map[string]yaml.Node
	if err := yaml.Unmarshal(text, &settings); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	for key, value := range settings {
		return fmt.Errorf("%s:%d: unknown setting %q", name, value.Line, key)
	}
	return nil
}
