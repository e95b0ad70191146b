package cli

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"

	"tarn/internal/app"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

// readServices gives the settings that every command needs.
func readServices(path string) (lake.Services, error) {
	var keys []string
	for field := range reflect.TypeFor[lake.Services]().Fields() {
		keys = append(keys, field.Tag.Get("yaml"))
	}
	settings, err := readConfig(path, keys)
	return settings.Services, err
}

// readSettings gives the defaults, changed by the file: all of it, or only some of its keys.
func readSettings(path string, keys ...string) (app.Settings, error) {
	settings, err := readConfig(path, keys)
	if err != nil {
		return settings, err
	}
	if err := settings.Validate(); err != nil {
		return settings, fmt.Errorf("%s: %w", configName(path), err)
	}
	return settings, nil
}

func configName(path string) string { return cmp.Or(path, "tarn.yaml") }

// readConfig refuses unknown settings anywhere: to pass over one, such as where to store data, would be worse. If keys are
// given it reads no other values, so only a server needs all secrets in its environment.
func readConfig(path string, keys []string) (app.Settings, error) {
	settings := app.DefaultSettings()
	text, err := os.ReadFile(configName(path))
	if path == "" && errors.Is(err, fs.ErrNotExist) {
		return settings, nil
	} else if err != nil {
		return settings, err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return settings, fmt.Errorf("%s: %w", configName(path), err)
	}
	for _, root := range document.Content {
		if err := walkConfig(root, reflect.ValueOf(&settings).Elem(), keys, true); err != nil {
			return settings, fmt.Errorf("%s:%w", configName(path), err)
		}
	}
	return settings, nil
}

// walkConfig matches a node to its target. The library's strict mode takes only text, in which a secret put in for
// ${NAME} could be read as YAML, and its errors quote values.
func walkConfig(n *yaml.Node, target reflect.Value, keys []string, read bool) error {
	n = cmp.Or(n.Alias, n)
	switch kind := target.Kind(); {
	case n.Tag == "!!null":
	case kind == reflect.Slice:
		items := n.Content
		if n.Kind != yaml.SequenceNode {
			items = []*yaml.Node{n}
		}
		target.Set(reflect.MakeSlice(target.Type(), len(items), len(items)))
		for i, item := range items {
			if err := walkConfig(item, target.Index(i), nil, read); err != nil {
				return err
			}
		}
	case kind == reflect.Struct || kind == reflect.Map:
		if n.Kind != yaml.MappingNode {
			return fmt.Errorf("%d: expected names with their values", n.Line)
		}
		return walkMapping(n, target, keys, read)
	case n.Kind != yaml.ScalarNode:
		return fmt.Errorf("%d: expected one value", n.Line)
	case read:
		if err := setValue(n, target); err != nil {
			return fmt.Errorf("%d: %w", n.Line, err)
		}
	}
	return nil
}

func walkMapping(n *yaml.Node, target reflect.Value, keys []string, read bool) error {
	fields, seen := map[string]reflect.Value{}, map[string]bool{}
	if target.Kind() == reflect.Map {
		target.Set(reflect.MakeMap(target.Type()))
	} else {
		for _, f := range reflect.VisibleFields(target.Type()) {
			if !f.Anonymous && f.IsExported() {
				fields[f.Tag.Get("yaml")] = target.FieldByIndex(f.Index)
			}
		}
	}
	for pair := range slices.Chunk(n.Content, 2) {
		name, line := pair[0].Value, pair[0].Line
		value, known := fields[name]
		switch {
		case seen[name]:
			return fmt.Errorf("%d: %q is set twice", line, name)
		case target.Kind() == reflect.Map:
			value = reflect.New(target.Type().Elem()).Elem()
		case !known:
			return fmt.Errorf("%d: %w", line, schema.NotFound("setting", name, slices.Sorted(maps.Keys(fields))))
		}
		wanted := keys == nil || slices.Contains(keys, name)
		if !wanted {
			value = reflect.New(value.Type()).Elem() // so that its default stays
		}
		if err := walkConfig(pair[1], value, nil, read && wanted); err != nil {
			return err
		}
		if seen[name] = true; target.Kind() == reflect.Map {
			target.SetMapIndex(reflect.ValueOf(name), value)
		}
	}
	return nil
}

var variable = regexp.MustCompile(`\$\{\w+\}`)

func setValue(n *yaml.Node, target reflect.Value) (err error) {
	text := variable.ReplaceAllStringFunc(n.Value, func(match string) string {
		value, ok := os.LookupEnv(match[2 : len(match)-1])
		if !ok {
			err = fmt.Errorf("%s is not set in the environment", match)
		}
		return value
	})
	switch custom, ok := target.Addr().Interface().(encoding.TextUnmarshaler); {
	case err != nil:
	case ok:
		err = custom.UnmarshalText([]byte(text))
	case target.Kind() == reflect.String:
		target.SetString(text)
	case (&yaml.Node{Kind: yaml.ScalarNode, Value: text}).Decode(target.Addr().Interface()) != nil:
		err = fmt.Errorf("expected a value of type %s", target.Kind())
	}
	return err
}
