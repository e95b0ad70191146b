package lake

import (
	"maps"
	"path"
	"strings"
)

// attachmentPrefix marks the properties that list files of the table's metadata folder, separated by commas.
const attachmentPrefix = "tarn.files."

// Attach writes a file for what is too large to be a table property, and returns its name. It lives while a
// commit's Attachments list it.
func (l *Lake) Attach(table, extension string, content []byte) (string, error) {
	name, err := l.writeSummed(table, "", extension, content)
	return path.Base(name), err
}

// Attachments lists the files under a key. A nil table has none.
func (t *Table) Attachments(key string) []string {
	if t == nil {
		return nil
	}
	return splitAttachments(t.Properties[attachmentPrefix+key])
}

// AttachmentKeys lists the keys that start with a prefix.
func (t *Table) AttachmentKeys(prefix string) (keys []string) {
	for property := range t.Properties {
		if strings.HasPrefix(property, attachmentPrefix+prefix) {
			keys = append(keys, strings.TrimPrefix(property, attachmentPrefix))
		}
	}
	return keys
}

// ReadAttachment reads one of them.
func (t *Table) ReadAttachment(name string) ([]byte, error) {
	return t.lake.readSummed(fileName(t.Name, metadataDir, name))
}

func splitAttachments(property string) []string {
	return strings.FieldsFunc(property, func(r rune) bool { return r == ',' })
}

func (c *Change) properties() map[string]string {
	properties := map[string]string{}
	maps.Copy(properties, c.Properties)
	for key, names := range c.Attachments {
		properties[attachmentPrefix+key] = strings.Join(names, ",")
	}
	return properties
}
