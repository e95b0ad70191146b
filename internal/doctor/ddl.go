package doctor

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"tarn/internal/export"
)

// Catalog is what Athena knows of a table's folders, from its DDL or from Glue.
type Catalog struct {
	// Table is the name, after that of its database if there is one.
	Table    []string
	Location string
	// Keys are the partition columns. Their names, like those of the properties, are in lower case.
	Keys       []string
	Properties map[string]string
	// Partitions are the locations of those that were added. Listed says that this is all of them.
	Partitions []string
	Listed     bool
	// Repaired says that MSCK REPAIR has added every Hive-style folder.
	Repaired bool
}

func (c *Catalog) projected() bool {
	return strings.EqualFold(strings.TrimSpace(c.Properties["projection.enabled"]), "true")
}

func (c *Catalog) quotedName() string {
	var parts []string
	for _, part := range c.Table {
		parts = append(parts, export.AthenaName(part))
	}
	return strings.Join(parts, ".")
}

type token struct {
	text   string
	quoted bool
	line   int
}

// A token is a comment, a text, a quoted name, a word, or any one sign.
var (
	tokenPattern = regexp.MustCompile("(?s)^(?:\\s+|--[^\\n]*|/\\*.*?\\*/|'(?:[^'\\\\]|\\\\.|'')*'|\"(?:[^\"\\\\]|\\\\.)*\"|`(?:[^`]|``)*`|[\\pL\\pN_]+|.)")
	textEscapes  = strings.NewReplacer(`\\`, `\`, `\'`, `'`, `\"`, `"`, `''`, `'`, `\n`, "\n", `\r`, "\r", `\t`, "\t")
)

func tokenize(ddl string) (tokens []token, err error) {
	for line := 1; ddl != ""; {
		word := tokenPattern.FindString(ddl)
		switch quote := word[0]; {
		case strings.TrimSpace(word) == "" || word == "\ufeff" || strings.HasPrefix(word, "--") || strings.HasPrefix(word, "/*"):
		case quote != '\'' && quote != '"' && quote != '`':
			if word == "/" && strings.HasPrefix(ddl, "/*") {
				return nil, fmt.Errorf("line %d: a comment is not closed", line)
			}
			tokens = append(tokens, token{word, false, line})
		case len(word) == 1:
			return nil, fmt.Errorf("line %d: the quote %s is not closed", line, word)
		case quote == '`':
			tokens = append(tokens, token{strings.ReplaceAll(word[1:len(word)-1], "``", "`"), true, line})
		default:
			tokens = append(tokens, token{textEscapes.Replace(word[1 : len(word)-1]), true, line})
		}
		ddl, line = ddl[len(word):], line+strings.Count(word, "\n")
	}
	return tokens, nil
}

// parser reads the clauses that say where rows are, and passes over all others.
type parser struct {
	tokens []token
	line   int
}

func (p *parser) next() (t token) {
	if len(p.tokens) > 0 {
		t, p.tokens = p.tokens[0], p.tokens[1:]
		p.line = t.line
	}
	return t
}

// take consumes these words or signs if they come next.
func (p *parser) take(words ...string) bool {
	for i, word := range words {
		if i >= len(p.tokens) || p.tokens[i].quoted || !strings.EqualFold(p.tokens[i].text, word) {
			return false
		}
	}
	for range words {
		p.next()
	}
	return true
}

func (p *parser) ended() bool { return len(p.tokens) == 0 || p.take(";") }

func (p *parser) name() (parts []string) {
	for more := true; more; more = p.take(".") {
		parts = append(parts, p.next().text)
	}
	return parts
}

// items reads what follows an opening bracket, cut at its own commas.
func (p *parser) items() (items [][]token, err error) {
	opened, depth, item := p.line, 0, []token{}
	for len(p.tokens) > 0 {
		switch t := p.next(); {
		case t.quoted:
			item = append(item, t)
		case depth == 0 && (t.text == "," || t.text == ")"):
			if len(item) > 0 {
				items, item = append(items, item), nil
			}
			if t.text == ")" {
				return items, nil
			}
		default:
			depth, item = depth+strings.Count("(<", t.text)-strings.Count(")>", t.text), append(item, t)
		}
	}
	return nil, fmt.Errorf("line %d: a bracket is not closed", opened)
}

// pairs reads name = value, … up to the closing bracket.
func (p *parser) pairs(visit func(name, value string)) error {
	items, err := p.items()
	for _, item := range items {
		if len(item) < 3 || item[1].text != "=" {
			return fmt.Errorf("line %d: expected 'name' = 'value'", item[0].line)
		}
		visit(strings.ToLower(item[0].text), item[len(item)-1].text)
	}
	return err
}

// ParseDDL reads Athena's CREATE EXTERNAL TABLE, and the ALTER TABLE and MSCK REPAIR TABLE statements that follow it.
func ParseDDL(ddl string) (*Catalog, error) {
	tokens, err := tokenize(ddl)
	if err != nil {
		return nil, err
	}
	c := &Catalog{Properties: map[string]string{}}
	for p := (&parser{tokens: tokens}); len(p.tokens) > 0; {
		switch {
		case p.take("CREATE", "EXTERNAL", "TABLE") || p.take("CREATE", "TABLE"):
			if p.take("IF", "NOT", "EXISTS"); c.Table != nil {
				return nil, fmt.Errorf("line %d: there is a second table: give the DDL of one", p.line)
			}
			c.Table = p.name()
			err = c.readClauses(p)
		case p.take("ALTER", "TABLE"):
			p.name()
			err = c.readClauses(p)
		default:
			if p.take("MSCK") {
				c.Listed, c.Repaired = true, true
			}
			for !p.ended() {
				p.next()
			}
		}
		if err != nil {
			return nil, err
		}
	}
	if c.Table == nil {
		return nil, errors.New("it has no CREATE EXTERNAL TABLE")
	} else if c.Location == "" {
		return nil, errors.New("the table has no LOCATION")
	}
	return c, nil
}

func (c *Catalog) readClauses(p *parser) (err error) {
	for adding := false; err == nil && !p.ended(); {
		switch {
		case p.take("ADD"):
			adding = true
		case p.take("PARTITIONED", "BY", "("):
			var items [][]token
			items, err = p.items()
			for _, item := range items {
				if key := strings.ToLower(item[0].text); !slices.Contains(c.Keys, key) {
					c.Keys = append(c.Keys, key)
				}
			}
		case p.take("TBLPROPERTIES", "("):
			err = p.pairs(func(name, value string) { c.Properties[name] = value })
		case p.take("PARTITION", "("):
			location := asFolder(c.Location)
			err = p.pairs(func(name, value string) { location += name + "=" + value + "/" })
			if p.take("LOCATION") || p.take("SET", "LOCATION") {
				location, adding = p.next().text, true
			}
			if adding {
				c.Partitions, c.Listed = append(c.Partitions, location), true
			}
		case p.take("LOCATION"):
			c.Location = p.next().text
		case p.take("("):
			_, err = p.items()
		default:
			p.next()
		}
	}
	return err
}

// asFolder spells a location as listings do.
func asFolder(location string) string {
	for _, scheme := range []string{"s3a://", "s3n://"} {
		location = strings.Replace(location, scheme, "s3://", 1)
	}
	return strings.TrimRight(strings.TrimPrefix(location, "file://"), "/") + "/"
}
