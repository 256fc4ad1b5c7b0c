package jobconf

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/jobtracker/jobtracker/api"
)

// setting is a property's value, and how the user spelt it: by which name, or by which option.
type setting struct{ value, spelling string }

// conf is a job's properties, each under its first name. Its typed getters keep the first fault in err.
type conf struct {
	settings map[string]setting
	err      error
}

func newConf() *conf { return &conf{settings: map[string]setting{}} }

func firstName(name string) string {
	if p := byName[name]; p != nil {
		return p.names[0]
	}
	return name
}

func (c *conf) set(name, value string) { c.settings[firstName(name)] = setting{value, name} }

func (c *conf) put(p *property, value string) { c.set(p.names[0], value) }

func (c *conf) has(p *property) bool {
	_, ok := c.settings[p.names[0]]
	return ok
}

func (c *conf) lookup(name string) (string, bool) {
	if s, ok := c.settings[firstName(name)]; ok {
		return s.value, true
	}
	if p := byName[name]; p != nil && p.fallback != "" {
		return p.fallback, true
	}
	return "", false
}

// text keeps the space in a value, as a separator needs.
func (c *conf) text(p *property) string {
	value, _ := c.lookup(p.names[0])
	return value
}

func (c *conf) word(p *property) string { return cmp.Or(strings.TrimSpace(c.text(p)), p.fallback) }

// reject records that a property's value is not what it must be.
func (c *conf) reject(name, fault string) {
	s := c.settings[name]
	c.fail(invalid("%s is %q: %s", s.spelling, api.Text(s.value, api.MaxNameBytes), fault))
}

func (c *conf) fail(err error) { c.err = cmp.Or(c.err, err) }

// number returns 0 for a property that has no value.
func (c *conf) number(p *property, least, most int64) int64 {
	if c.word(p) == "" {
		return 0
	}
	return c.parseNumber(p.names[0], c.word(p), least, most)
}

func (c *conf) parseNumber(name, text string, least, most int64) int64 {
	base := 10
	if digits, hex := strings.CutPrefix(strings.ToLower(text), "0x"); hex {
		text, base = digits, 16
	}
	n, err := strconv.ParseInt(text, base, 64)
	if err != nil || n < least || n > most {
		c.reject(name, "it must be a whole number from "+strconv.FormatInt(least, 10)+" to "+strconv.FormatInt(most, 10))
		return least
	}
	return n
}

func (c *conf) truth(p *property) bool {
	word := strings.ToLower(c.word(p))
	if word != "true" && word != "false" {
		c.reject(p.names[0], "it must be true or false")
	}
	return word == "true"
}

// separator is one at which lines are cut.
func (c *conf) separator(p *property) []byte {
	if c.text(p) == "" {
		c.reject(p.names[0], "a separator that cuts lines cannot be empty")
	}
	return []byte(c.text(p))
}

// className returns a class of Hadoop's without its package. Any other name stays whole.
func className(name string) string {
	if strings.HasPrefix(name, "org.apache.hadoop.") {
		return name[strings.LastIndexByte(name, '.')+1:]
	}
	return name
}

// maxExpansionDepth is Hadoop's.
const maxExpansionDepth = 20

var reference = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\{[^}$ ]+\}`) })

// expand replaces each ${name} that lookup knows, in the replacements too. It fails on a loop, or past a spec's size.
func expand(text string, lookup func(name string) (string, bool)) (string, bool) {
	for range maxExpansionDepth {
		if !strings.Contains(text, "${") {
			return text, true
		}
		replaced, room := false, api.MaxSpecBytes
		text = reference().ReplaceAllStringFunc(text, func(match string) string {
			value, known := lookup(match[2 : len(match)-1])
			if room -= len(value); !known || room < 0 {
				return match
			}
			replaced = true
			return value
		})
		if room < 0 || !replaced {
			return text, room >= 0
		}
	}
	return text, false
}
