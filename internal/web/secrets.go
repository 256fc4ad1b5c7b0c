package web

import (
	"regexp"
	"strings"
	"sync"
)

const hidden = "••••••"

// secretName matches, whole, the names under which secrets travel: DB_PASSWORD, fs.s3a.secret.key, --api-key.
// Hadoop's many names with "key" in the middle, such as stream.num.map.output.key.fields, do not match.
const secretName = `(?:[\w.-]*(?:secret|passw(?:or)?d|passphrase|credential|authorization|cookie|signature|(?:api|access|account|private|encryption)[._-]?key)[\w.-]*` +
	`|[\w.-]*token(?:[._-][\w.-]*)?|(?:[\w.-]*[._-])?(?:pass|pwd|auth|sig)|[\w.-]*[a-z0-9][._-]key)`

const secretValue = `(?:"[^"]*"|'[^']*'|[^\s&"'\x60]+)`

// secretPatterns each keep their first group, and hide the rest of the match.
var secretPatterns = sync.OnceValue(func() (patterns []*regexp.Regexp) {
	for _, pattern := range []string{
		`(-----BEGIN [A-Z ]*PRIVATE KEY-----)(?s:.*)`,
		`(?i)(\b(?:bearer|authorization: *(?:basic|token)) +)[\w.~+/=-]{6,}`,
		`(?i)((?:^|[^\w.-])` + secretName + `(?:=|["']: *))` + secretValue,
		`(?i)((?:^|[\s"'])--?` + secretName + ` +)` + secretValue,
		`(?i)(\b(?:x-[\w-]*(?:key|token)|[\w-]+-token|cookie): *)` + secretValue,
		`((?:^|\s)(?:-u|--user)[ =]["']?[^\s:]+:)[^\s"']+`,
		`(://[^\s/:@]*:)[^\s@]+@`,
		`(\b)(?:(?:AKIA|ASIA)[A-Z0-9]{16}|(?:gh[pousr]_|github_pat_|glpat-|xox[abps]-|sk-|sk_live_|hf_)[\w-]{20,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)`,
	} {
		patterns = append(patterns, regexp.MustCompile(pattern))
	}
	return patterns
})

var isSecretName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)^` + secretName + `$`) })

// hideSecrets covers what looks like a secret in a name, a command or a URL. It is a guard against onlookers, and can miss.
func hideSecrets(text string) string {
	for _, pattern := range secretPatterns() {
		text = pattern.ReplaceAllStringFunc(text, func(match string) string {
			kept := pattern.FindStringSubmatch(match)[1]
			if strings.HasPrefix(kept, "://") {
				return kept + hidden + "@"
			}
			return kept + hidden
		})
	}
	return text
}

// hideValue covers all of a value whose name gives it away.
func hideValue(name, value string) string {
	if isSecretName().MatchString(name) {
		return hidden
	}
	return hideSecrets(value)
}
