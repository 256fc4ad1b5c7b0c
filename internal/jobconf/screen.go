package jobconf

import (
	"maps"
	"slices"
	"strings"
)

// hadoopPrefixes begin the names that are Hadoop's rather than the user's own.
var hadoopPrefixes = []string{"mapred.", "mapreduce.", "stream.", "map.", "reduce.", "io.", "fs.", "dfs.", "hadoop.", "yarn.", "jobtracker."}

// screen refuses the properties that cannot be obeyed, and notes those that have no effect.
func (b *builder) screen() error {
	var unknown []string
	for _, name := range slices.Sorted(maps.Keys(b.settings)) {
		p, s := byName[name], b.settings[name]
		switch {
		case isStorageAccess(name):
			return invalid("%s is refused, since a job's properties are stored and shown; "+
				"set AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL_S3 for the trackers", name)
		case p == nil:
			if isHadoops(name) && !mapPolicy.named.covers(name) && !reducePolicy.named.covers(name) {
				unknown = append(unknown, name)
			}
		case p.treatment == noted:
			b.note("%s has no effect: %s", s.spelling, p.about)
		case p.treatment == refused && !p.allows(s.value):
			b.reject(name, p.about)
		}
	}
	if len(unknown) > 0 {
		b.note("these properties are not known, and have no effect but to reach the tasks' environment: %s", strings.Join(unknown, ", "))
	}
	return b.err
}

func isHadoops(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(hadoopPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// storageAccess is the words that mark a file system's keys and address.
var storageAccess = []string{"secret", "access.key", "accesskey", "account.key", "encryption.key", "token", "password", "endpoint"}

func isStorageAccess(name string) bool {
	name = strings.ToLower(name)
	return strings.HasPrefix(name, "fs.") && slices.ContainsFunc(storageAccess, func(word string) bool { return strings.Contains(name, word) })
}

func (p *property) allows(value string) bool {
	return value == "" || slices.ContainsFunc(p.harmless, func(harmless string) bool {
		return strings.EqualFold(harmless, className(strings.TrimSpace(value)))
	})
}

// covers reports whether a name is of the property's family.
func (p *property) covers(name string) bool {
	return strings.HasPrefix(name, strings.TrimSuffix(p.names[0], anyName))
}
