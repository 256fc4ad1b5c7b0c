package jobconf

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/storage/paths"
)

// maxTimeoutMs is a hundred years: longer ones would overflow a time.Duration.
const maxTimeoutMs = 100 * 365 * 24 * 3600 * 1000

// build makes the spec.
func (b *builder) build() error {
	work := b.mapReduce()
	if b.word(jobName) == "" {
		b.put(jobName, nameAfter(work))
	}
	spec := &api.JobSpec{
		Name: b.text(jobName), Queue: b.word(queue), Priority: b.priority(), Output: b.output(),
		Map: b.policy(mapPolicy), Reduce: b.policy(reducePolicy), Env: b.commandEnvironment(),
		Labels: splitList(b.text(labels)), NotificationUrl: b.word(notificationURL),
		Work: &api.JobSpec_MapReduce{MapReduce: work},
	}
	b.attachFiles(spec)
	b.job.Spec, b.job.HistoryLocation = spec, b.historyFolder()
	return b.err
}

func (b *builder) priority() api.Priority {
	word := strings.ToUpper(b.word(priority))
	value, known := api.Priority_value[word]
	if !known && word != "DEFAULT" {
		b.reject(priority.names[0], "it must be "+priority.about)
	}
	return api.Priority(value)
}

func (b *builder) output() string {
	if b.text(outputDir) == "" {
		b.fail(errors.New("-output is required; name a folder that does not exist yet"))
		return ""
	}
	uri, err := b.resolver.Resolve(b.text(outputDir))
	if err != nil {
		b.fail(fmt.Errorf("-output: %w", err))
	}
	b.put(outputDir, paths.HadoopURI(uri))
	return uri
}

func (b *builder) historyFolder() string {
	name := b.word(historyLocation)
	if name == "" || name == "none" {
		return ""
	}
	folder, err := b.resolver.Resolve(name)
	if err != nil || !path.IsAbs(folder) {
		b.reject(historyLocation.names[0], "it must be a folder that this machine can write")
	}
	return folder
}

func (b *builder) policy(p policy) *api.TaskPolicy {
	const mebibyte = 20
	return &api.TaskPolicy{
		MaxAttempts:              uint32(b.number(p.attempts, 1, math.MaxInt32)),
		ToleratedFailuresPercent: uint32(b.number(p.tolerated, 0, 100)),
		Backups:                  b.truth(p.backups),
		MaxParallel:              uint32(max(b.number(p.parallel, -1, math.MaxInt32), 0)),
		IdleTimeoutMs:            min(b.number(taskTimeout, 0, math.MaxInt64), maxTimeoutMs),
		Resources: &api.Resources{
			Slots:       uint32(b.number(p.slots, 1, math.MaxInt32)),
			MemoryBytes: uint64(max(b.number(p.memory, -1, math.MaxInt32), 0)) << mebibyte,
			Named:       b.namedResources(p.named),
		},
		Env: b.childEnvironment(p.environment), DebugCommand: b.debugCommand(p.debug),
	}
}

func (b *builder) debugCommand(p *property) []string {
	if b.word(p) == "" {
		return nil
	}
	return b.argv(b.word(p), b.settings[p.names[0]].spelling).Command.GetWords()
}

// namedResources takes YARN's yarn.io/gpu for gpu.
func (b *builder) namedResources(family *property) map[string]uint32 {
	named := map[string]uint32{}
	for _, name := range slices.Sorted(maps.Keys(b.settings)) {
		if !family.covers(name) {
			continue
		}
		resource := strings.TrimPrefix(name[len(family.names[0])-len(anyName):], "yarn.io/")
		if units := b.parseNumber(name, strings.TrimSpace(b.settings[name].value), 0, math.MaxInt32); units > 0 {
			named[resource] = uint32(units)
		}
	}
	return named
}

// childEnvironment reads NAME=VALUE,NAME=VALUE. A piece with no = goes on with the value before it.
func (b *builder) childEnvironment(own *property) (variables []string) {
	p := childEnvironment
	if b.has(own) {
		p = own
	}
	for _, piece := range splitList(b.text(p)) {
		switch {
		case strings.Index(piece, "=") > 0:
			variables = append(variables, piece)
		case len(variables) > 0:
			variables[len(variables)-1] += "," + piece
		default:
			b.reject(p.names[0], "write NAME=VALUE,NAME=VALUE")
		}
	}
	return variables
}

func (b *builder) commandEnvironment() (variables []string) {
	for _, pair := range slices.Concat(strings.Fields(b.text(addedEnvironment)), b.line.words["cmdenv"]) {
		if strings.Index(pair, "=") <= 0 {
			b.fail(fmt.Errorf("-cmdenv %q: write NAME=VALUE", pair))
		}
		variables = append(variables, b.expand("-cmdenv", pair))
	}
	return variables
}

// export stores the properties in the spec, once it is sure that a task's environment can hold them.
func (b *builder) export() error {
	spec := b.job.Spec
	b.put(reduces, strconv.FormatUint(uint64(spec.GetMapReduce().Reduces), 10))
	b.number(truncateLimit, -1, math.MaxInt32)
	// These lists are ours, and may be of any length: a task goes without them rather than fail to start.
	for _, p := range []*property{inputDir, cacheFiles, cacheArchives, mapper.command, combiner.command, reducer.command} {
		if len(b.text(p)) > maxListBytes {
			delete(b.settings, p.names[0])
		}
	}
	spec.Properties = map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(b.settings)) {
		spec.Properties[name] = b.settings[name].value
		if b.line.has("verbose") {
			b.note("%s=%s", name, spec.Properties[name])
		}
	}
	_, mapErr := Environment(nil, spec, Task{})
	_, reduceErr := Environment(nil, spec, Task{Attempt: api.AttemptKey{Kind: api.TaskKind_REDUCE}})
	return cmp.Or(b.err, mapErr, reduceErr)
}
