package web

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/report"
)

type configurationPage struct {
	jobHeading
	Sections []section // None for another user's job.
}

type section struct {
	Title    string
	Settings []setting
}

type setting struct{ Name, Value string }

// add leaves out an empty value, and hides a secret one.
func (s *section) add(name, value string) {
	if value != "" {
		s.Settings = append(s.Settings, setting{name, hideValue(name, value)})
	}
}

func (d *dashboard) configuration(ctx context.Context, r *http.Request) (page, error) {
	job, err := d.fetchJob(ctx, r, &api.GetJobRequest{WithSpec: true})
	if err != nil {
		return page{}, err
	}
	view := configurationPage{jobHeading: d.heading(r, job.Status, "configuration")}
	if job.Spec != nil {
		view.Sections = sections(job.Spec)
	}
	return view.page("configuration", view), nil
}

func sections(spec *api.JobSpec) []section {
	list := []section{workSection(spec)}
	if spec.GetArray() != nil {
		list = append(list, policySection("Tasks", spec.Map, 1))
	} else if list = append(list, policySection("Maps", spec.Map, 4)); spec.GetMapReduce().GetReduces() > 0 {
		list = append(list, policySection("Reduces", spec.Reduce, 4))
	}
	files, environment, properties := section{Title: "Shipped files"}, section{Title: "Environment"}, section{Title: "Properties"}
	for _, file := range spec.Files {
		files.Settings = append(files.Settings, setting{file.Name, cmp.Or(file.GetUri(), humanize.IBytes(file.GetBlob().GetSize()))})
	}
	environment.addEnvironment(spec.Env)
	repeats := repeatedSecrets(spec)
	for _, name := range slices.Sorted(maps.Keys(spec.Properties)) {
		value := cmp.Or(repeats.Replace(spec.Properties[name]), `""`)
		if decoded, _ := url.QueryUnescape(value); hideSecrets(decoded) != decoded { // Hadoop keeps commands URL-encoded.
			value = decoded
		}
		properties.add(name, value)
	}
	return slices.DeleteFunc(append(list, files, environment, properties), func(s section) bool { return len(s.Settings) == 0 })
}

// repeatedSecrets hides what properties repeat of the spec, in forms in which a secret's end cannot be seen.
func repeatedSecrets(spec *api.JobSpec) *strings.Replacer {
	var pairs []string
	if spec.NotificationUrl != "" {
		pairs = append(pairs, spec.NotificationUrl, siteOf(spec.NotificationUrl))
	}
	for _, pair := range slices.Concat(spec.Env, spec.Map.GetEnv(), spec.Reduce.GetEnv()) {
		if name, value, _ := strings.Cut(pair, "="); hideValue(name, value) != value {
			pairs = append(pairs, pair, name+"="+hidden)
		}
	}
	return strings.NewReplacer(pairs...)
}

func (s *section) addEnvironment(pairs []string) {
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		s.add(name, cmp.Or(value, `""`))
	}
}

func workSection(spec *api.JobSpec) section {
	s := section{Title: "Work"}
	if array := spec.GetArray(); array != nil {
		s.add("Command", commandLine(array.Command))
		s.add("Placeholder", array.Placeholder)
		s.add("Items", items(array))
		s.add("Working folder", array.WorkingDir)
		s.add("Past a failed item", map[bool]string{true: "keep going", false: "stop"}[array.KeepGoing])
	}
	if work := spec.GetMapReduce(); work != nil {
		s.add("Input", strings.Join(work.Input.GetPatterns(), "\n"))
		s.add("Input format", words(work.Input.GetFormat()))
		s.add("Mapper", cmp.Or(program(work.Mapper), "identity"))
		s.add("Combiner", program(work.Combiner))
		if work.Reduces > 0 {
			s.add("Reducer", cmp.Or(program(work.Reducer), "identity"))
		}
		s.add("Reduces", fmt.Sprint(work.Reduces))
		s.add("Partition by", work.Partitioner.GetKeySpec())
		s.add("Sort by", work.Comparator.GetKeySpec())
		s.add("Output format", words(work.OutputCodec))
	}
	s.add("Output", spec.Output)
	s.add("Tracker labels", strings.Join(spec.Labels, ", "))
	s.add("Told of the end", siteOf(spec.NotificationUrl))
	return s
}

// siteOf drops the rest of a URL, since a web hook's path is often its password.
func siteOf(address string) string {
	if address == "" {
		return ""
	}
	if parsed, err := url.Parse(address); err == nil {
		return parsed.Scheme + "://" + parsed.Host + "/" + hidden
	}
	return hidden
}

func items(array *api.Array) string {
	var ranges []string
	for _, r := range array.Ranges {
		text := fmt.Sprintf("%0*d", min(r.Width, 20), r.First)
		if r.Count > 1 {
			text += fmt.Sprint("-", r.First+r.Step*int64(r.Count-1))
		}
		if r.Step != 1 {
			text += fmt.Sprint(":", r.Step)
		}
		ranges = append(ranges, text)
	}
	return cmp.Or(strings.Join(ranges, ", "), report.Count(array.Count, "item"))
}

func program(p *api.Program) string {
	switch {
	case p.GetAggregate() != nil:
		return "aggregate"
	case p.GetFieldSelection() != nil:
		return "field selection " + p.GetFieldSelection().Spec
	case p.GetGo() != nil:
		return commandLine(append([]string{p.GetGo().File}, p.GetGo().Args...)) + " (Go, step " + strconv.Quote(p.GetGo().Step) + ")"
	}
	return commandLine(p.GetCommand().GetWords())
}

// commandLine shows where each argument ends. Secrets go first, while a value with spaces is still one word.
func commandLine(arguments []string) string {
	shown := make([]string, len(arguments))
	for i, word := range arguments {
		if name, value, named := strings.Cut(word, "="); named {
			word = name + "=" + hideValue(name, value)
		}
		if i > 0 && strings.HasPrefix(arguments[i-1], "-") {
			word = hideValue(arguments[i-1], word)
		}
		if word = hideSecrets(word); word == "" || strings.ContainsAny(word, " \t\n'\"\\") {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		shown[i] = word
	}
	return strings.Join(shown, " ")
}

func policySection(title string, policy *api.TaskPolicy, defaultAttempts uint32) section {
	s := section{Title: title}
	unless0 := func(n uint64, text string) string {
		if n == 0 {
			return ""
		}
		return text
	}
	limit := func(ms int64) string { return unless0(uint64(ms), report.Duration(time.Duration(ms)*time.Millisecond)) }
	attempts := fmt.Sprint(cmp.Or(policy.GetMaxAttempts(), defaultAttempts))
	if policy.GetAtMostOnce() {
		attempts += ", even if a tracker is lost"
	}
	s.add("Attempts", attempts)
	s.add("Backups", map[bool]string{true: "on", false: "off"}[policy.GetBackups()])
	tolerated, parallel, resources := policy.GetToleratedFailuresPercent(), policy.GetMaxParallel(), policy.GetResources()
	s.add("May fail", unless0(uint64(tolerated), fmt.Sprint(tolerated, "%")))
	s.add("At once", unless0(uint64(parallel), fmt.Sprint("at most ", parallel)))
	s.add("Idle time-out", limit(policy.GetIdleTimeoutMs()))
	s.add("Run time-out", limit(policy.GetRunTimeoutMs()))
	s.add("Slots", fmt.Sprint(cmp.Or(resources.GetSlots(), 1)))
	s.add("Memory", unless0(resources.GetMemoryBytes(), humanize.IBytes(resources.GetMemoryBytes())))
	for _, name := range slices.Sorted(maps.Keys(resources.GetNamed())) {
		s.add(name, fmt.Sprint(resources.Named[name]))
	}
	s.add("After a failure", commandLine(policy.GetDebugCommand()))
	s.addEnvironment(policy.GetEnv())
	return s
}
