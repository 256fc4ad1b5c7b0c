package jobconf

import (
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/storage/paths"
)

// builder makes a Job from a command line.
type builder struct {
	*conf
	line     *commandLine
	resolver paths.Resolver
	remote   bool
	job      *Job
	shipped  []shipment
}

func (b *builder) note(format string, args ...any) {
	b.job.Notes = append(b.job.Notes, fmt.Sprintf(format, args...))
}

// gather collects the properties, from the weakest source to the strongest, and expands them.
func (b *builder) gather() error {
	final := map[string]bool{}
	for _, name := range slices.Concat(b.line.words["conf"], b.line.words["additionalconfspec"]) {
		if err := b.readFile(name, final); err != nil {
			return fmt.Errorf("-conf: %w", err)
		}
	}
	for _, option := range []string{"D", "jobconf"} {
		for _, pair := range b.line.words[option] {
			name, value, found := strings.Cut(pair, "=")
			if name = strings.TrimSpace(name); !found || name == "" {
				return fmt.Errorf("-%s %q: write NAME=VALUE, with no space around the =", option, pair)
			}
			b.set(name, value)
		}
	}
	b.applyOptions()
	expanded := maps.Clone(b.settings)
	for _, name := range slices.Sorted(maps.Keys(expanded)) {
		s := expanded[name]
		if s.value = b.expand(s.spelling, s.value); b.err != nil {
			return b.err
		}
		expanded[name] = s
	}
	b.settings = expanded
	return nil
}

func (b *builder) applyOptions() {
	for _, o := range options {
		for _, p := range o.sets {
			if b.line.has(o.name) {
				b.settings[p.names[0]] = setting{b.line.words[o.name][0], "-" + o.name}
			}
		}
	}
	for _, s := range []stage{mapper, combiner, reducer} {
		if b.line.has(s.option) {
			// The encoding keeps a shell's ${name} from being taken for a property.
			b.settings[s.command.names[0]] = setting{url.QueryEscape(b.line.words[s.option][0]), "-" + s.option}
			delete(b.settings, s.class.names[0])
		}
	}
}

// expand also knows what Java would: ${user.name}, ${user.home} and ${env.NAME}.
func (b *builder) expand(spelling, text string) string {
	text, ok := expand(text, func(name string) (string, bool) {
		if value, ok := b.lookup(name); ok || b.remote {
			return value, ok
		}
		if variable, ok := strings.CutPrefix(name, "env."); ok {
			return os.LookupEnv(variable)
		}
		return os.LookupEnv(map[string]string{"user.name": "USER", "user.home": "HOME"}[name])
	})
	if !ok {
		b.fail(invalid("%s: its ${...} references form a loop, nest over %d deep, or grow past %d bytes", spelling, maxExpansionDepth, api.MaxSpecBytes))
	}
	return text
}
