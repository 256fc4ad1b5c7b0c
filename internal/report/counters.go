package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jobtracker/jobtracker/api"
)

// Counter is one value under its group and name, as Hadoop shows them.
type Counter struct {
	Group, Name string
	Value       int64
}

// counterGroup is a built-in group, with the Java class by which Hadoop's commands know it.
type counterGroup struct{ name, class string }

var (
	jobGroup       = counterGroup{"Job Counters", "JobCounter"}
	frameworkGroup = counterGroup{"Map-Reduce Framework", "TaskCounter"}
	inputGroup     = counterGroup{"File Input Format Counters", "FileInputFormatCounter"}
	outputGroup    = counterGroup{"File Output Format Counters", "FileOutputFormatCounter"}
)

type builtin struct {
	group        counterGroup
	name, symbol string
	value        int64
}

func builtins(status *api.JobStatus) []builtin {
	maps, reduces := status.GetMaps(), status.GetReduces()
	task := func(group counterGroup, name string, counter api.Counter) builtin {
		return builtin{group, name, counter.String(), status.GetCounters().Get(counter)}
	}
	return []builtin{
		{jobGroup, "Launched map tasks", "TOTAL_LAUNCHED_MAPS", int64(maps.GetLaunchedAttempts())},
		{jobGroup, "Launched reduce tasks", "TOTAL_LAUNCHED_REDUCES", int64(reduces.GetLaunchedAttempts())},
		{jobGroup, "Failed map tasks", "NUM_FAILED_MAPS", int64(maps.GetFailedAttempts())},
		{jobGroup, "Failed reduce tasks", "NUM_FAILED_REDUCES", int64(reduces.GetFailedAttempts())},
		{jobGroup, "Killed map tasks", "NUM_KILLED_MAPS", int64(maps.GetKilledAttempts())},
		{jobGroup, "Killed reduce tasks", "NUM_KILLED_REDUCES", int64(reduces.GetKilledAttempts())},
		{jobGroup, "Lost attempts", "NUM_LOST_ATTEMPTS", int64(maps.GetLostAttempts() + reduces.GetLostAttempts())},
		{jobGroup, "Backups launched", "NUM_BACKUPS", int64(maps.GetBackups() + reduces.GetBackups())},
		{jobGroup, "Backups that won", "NUM_BACKUPS_WON", int64(maps.GetBackupsWon() + reduces.GetBackupsWon())},
		task(frameworkGroup, "Map input records", api.Counter_MAP_INPUT_RECORDS),
		task(frameworkGroup, "Map output records", api.Counter_MAP_OUTPUT_RECORDS),
		task(frameworkGroup, "Map output bytes", api.Counter_MAP_OUTPUT_BYTES),
		task(frameworkGroup, "Combine input records", api.Counter_COMBINE_INPUT_RECORDS),
		task(frameworkGroup, "Combine output records", api.Counter_COMBINE_OUTPUT_RECORDS),
		task(frameworkGroup, "Reduce shuffle bytes", api.Counter_REDUCE_SHUFFLE_BYTES),
		task(frameworkGroup, "Reduce input groups", api.Counter_REDUCE_INPUT_GROUPS),
		task(frameworkGroup, "Reduce input records", api.Counter_REDUCE_INPUT_RECORDS),
		task(frameworkGroup, "Reduce output records", api.Counter_REDUCE_OUTPUT_RECORDS),
		task(frameworkGroup, "Spilled Records", api.Counter_SPILLED_RECORDS),
		task(frameworkGroup, "Unread input bytes", api.Counter_UNREAD_INPUT_BYTES),
		task(frameworkGroup, "Dropped counter updates", api.Counter_DROPPED_COUNTERS),
		task(frameworkGroup, "CPU time spent (ms)", api.Counter_CPU_MILLISECONDS),
		{inputGroup, "Bytes Read", "BYTES_READ", status.GetCounters().Get(api.Counter_MAP_INPUT_BYTES)},
		task(outputGroup, "Bytes Written", api.Counter_BYTES_WRITTEN),
	}
}

// worthShowing hides zeros, except those which say that a job read or wrote nothing.
func (b builtin) worthShowing(status *api.JobStatus) bool {
	if b.value != 0 || status.GetArray() {
		return b.value != 0
	}
	return strings.HasSuffix(b.symbol, "PUT_RECORDS") &&
		(strings.HasPrefix(b.symbol, "MAP") || strings.HasPrefix(b.symbol, "REDUCE") && status.GetReduces().GetTotal() > 0)
}

// Counters lists a job's built-in counters, then the user's, group by group.
func Counters(status *api.JobStatus) []Counter {
	var counters []Counter
	for _, b := range builtins(status) {
		if b.worthShowing(status) {
			counters = append(counters, Counter{b.group.name, b.name, b.value})
		}
	}
	for _, user := range status.GetCounters().GetUser() {
		counters = append(counters, Counter{user.Group, user.Name, user.Value})
	}
	return counters
}

// CounterValue is 0 for an unknown counter. Built-in ones also go by their Java names,
// such as org.apache.hadoop.mapreduce.TaskCounter and MAP_INPUT_RECORDS.
func CounterValue(status *api.JobStatus, group, name string) int64 {
	for _, user := range status.GetCounters().GetUser() {
		if user.Group == group && user.Name == name {
			return user.Value
		}
	}
	class := strings.NewReplacer("JobInProgress", "Job", "$", "").Replace(group[strings.LastIndex(group, ".")+1:])
	all := builtins(status)
	i := slices.IndexFunc(all, func(b builtin) bool {
		return (strings.EqualFold(group, b.group.name) || class == b.group.class) &&
			(strings.EqualFold(name, b.name) || strings.EqualFold(name, b.symbol))
	})
	if i < 0 {
		return 0
	}
	return all[i].value
}

// CounterLines is the closing summary of Hadoop 2: "Counters: N", then indented groups of name=value.
func CounterLines(status *api.JobStatus) string {
	counters := Counters(status)
	var text strings.Builder
	fmt.Fprintf(&text, "Counters: %d\n", len(counters))
	for i, counter := range counters {
		if i == 0 || counter.Group != counters[i-1].Group {
			fmt.Fprintf(&text, "\t%s\n", Line(counter.Group))
		}
		fmt.Fprintf(&text, "\t\t%s=%d\n", Line(counter.Name), counter.Value)
	}
	return text.String()
}
