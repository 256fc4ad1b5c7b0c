package jobconf

import (
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/storage/paths"
)

const (
	// MaxVariableBytes bounds NAME=VALUE. It is the most that Linux lets a program start with.
	MaxVariableBytes = 128<<10 - 1
	// MaxEnvironmentBytes bounds what a job adds to its tasks' environment. Linux commonly allows 2 MiB, arguments included.
	MaxEnvironmentBytes = 1 << 20

	maxListBytes = 64 << 10
)

// Task is the attempt for which an environment is made.
type Task struct {
	Job           *api.JobID
	Attempt       api.AttemptKey
	User          string
	Maps          uint32
	Split         *api.Split // Nil for a reduce.
	WorkOutputDir string
	TmpDir        string
}

// Environment returns the variables of a task's programs. The later of these win: those inherited, mapred.child.env,
// each property under all its names, -cmdenv, and TMPDIR.
func Environment(inherited []string, spec *api.JobSpec, task Task) ([]string, error) {
	all, added := variables{}, variables{}
	all.add(inherited)
	policy := spec.GetMap()
	if task.Attempt.Kind == api.TaskKind_REDUCE {
		policy = spec.GetReduce()
	}
	for _, pair := range policy.GetEnv() {
		name, value, _ := strings.Cut(pair, "=")
		added[name] = os.Expand(value, func(name string) string { return all[name] })
	}
	properties := task.properties(spec)
	added.addProperties(properties)
	for _, pair := range spec.GetEnv() {
		pair, _ = expand(pair, properties.lookup) // Parse has refused those that fail.
		added.add([]string{pair})
	}
	if err := added.check(); err != nil {
		return nil, err
	}
	maps.Copy(all, added)
	all["TMPDIR"] = task.TmpDir
	environ := make([]string, 0, len(all))
	for _, name := range slices.Sorted(maps.Keys(all)) {
		environ = append(environ, name+"="+all[name])
	}
	return environ, nil
}

// properties returns the job's, with the defaults and what the task is told of itself.
func (t Task) properties(spec *api.JobSpec) *conf {
	c := newConf()
	for _, p := range table {
		if p.fallback != "" {
			c.put(p, p.fallback)
		}
	}
	for name, value := range spec.GetProperties() {
		c.set(name, value)
	}
	count := func(n uint64) string { return strconv.FormatUint(n, 10) }
	c.put(jobName, spec.GetName())
	c.put(jobID, t.Job.Name())
	c.put(taskID, t.Job.TaskName(t.Attempt))
	c.put(attemptID, t.Job.AttemptName(t.Attempt))
	c.put(taskIsMap, strconv.FormatBool(t.Attempt.Kind == api.TaskKind_MAP))
	c.put(taskPartition, count(uint64(t.Attempt.Task)))
	c.put(mapsHint, count(uint64(t.Maps)))
	c.put(reduces, count(uint64(spec.GetMapReduce().GetReduces())))
	c.put(outputDir, paths.HadoopURI(spec.GetOutput()))
	c.put(workOutputDir, paths.HadoopURI(t.WorkOutputDir))
	c.put(userName, t.User)
	if t.Split != nil {
		c.put(inputFile, paths.HadoopURI(t.Split.Uri))
		c.put(inputStart, count(t.Split.Start))
		c.put(inputLength, count(t.Split.Length))
	}
	return c
}

type variables map[string]string

func (v variables) add(pairs []string) {
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		v[name] = value
	}
}

// addProperties expands the values again, since only now is ${mapred.task.id} known.
func (v variables) addProperties(c *conf) {
	limit := int(c.number(truncateLimit, -1, MaxEnvironmentBytes))
	for _, name := range slices.Sorted(maps.Keys(c.settings)) {
		value, names := c.settings[name].value, []string{name}
		p := byName[name]
		if p != nil {
			names = p.names
		}
		if p == nil || p.treatment != provided {
			value, _ = expand(value, c.lookup)
		}
		if limit >= 0 {
			value = value[:min(len(value), limit)]
		}
		for _, name := range names {
			v[strings.Map(alphanumeric, name)] = value
		}
	}
}

func alphanumeric(r rune) rune {
	if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
		return r
	}
	return '_'
}

func (v variables) check() error {
	const remedy = "ship long values with -file, or cut the properties with -D stream.jobconf.truncate.limit=20000"
	total := 0
	for name, value := range v {
		size := len(name) + len("=") + len(value)
		if size > MaxVariableBytes {
			return invalid("the variable %s would take %d bytes of a task's environment, and the limit is %d; %s", api.Text(name, api.MaxNameBytes), size, MaxVariableBytes, remedy)
		}
		total += size + 1
	}
	if total > MaxEnvironmentBytes {
		return invalid("the job's properties and variables would take %d bytes of a task's environment, and the limit is %d; %s", total, MaxEnvironmentBytes, remedy)
	}
	return nil
}
