package fsm

import (
	"cmp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/jobtracker/jobtracker/api"
)

// CheckSpec says why a spec can never run. These rules may change between releases, so Apply does not repeat them.
func CheckSpec(spec *api.JobSpec) error {
	if err := checkShape(spec); err != nil {
		return err
	}
	if size := proto.Size(spec); size > api.MaxSpecBytes {
		return overLimit("the job's description takes %d bytes, and the limit is %d; use a glob for the inputs, or ship long values as a file",
			size, api.MaxSpecBytes)
	}
	if len(spec.Name) > api.MaxNameBytes {
		return overLimit("the job's name is over %d bytes; shorten it", api.MaxNameBytes)
	}
	if max(len(spec.Output), len(spec.NotificationUrl)) > api.MaxURIBytes {
		return overLimit("the job's output or notification URL is over %d bytes; shorten it", api.MaxURIBytes)
	}
	if work := spec.GetMapReduce(); work != nil && len(work.GetInput().GetPatterns()) == 0 {
		return invalid("the job has no input; name a file, a folder or a glob")
	}
	return cmp.Or(checkItems(spec.GetArray()), checkFiles(spec))
}

// checkShape holds the rules that keep Apply safe. They are part of the log's format.
func checkShape(spec *api.JobSpec) error {
	array, work := spec.GetArray(), spec.GetMapReduce()
	switch {
	case array == nil && work == nil:
		return invalid("the job has no work; give it an array or a map_reduce")
	case work != nil && spec.Output == "":
		return invalid("the job has no output; name a folder that does not exist yet")
	case work.GetReduces() > api.MaxReduces:
		return overLimit("the job asks for %d reduces, and the limit is %d", work.Reduces, api.MaxReduces)
	case array.GetCount() > api.MaxTasks:
		return overLimit("the array has %d items, and the limit is %d; split it into several jobs", array.Count, api.MaxTasks)
	}
	var reached uint32
	for _, items := range array.GetOnly() {
		if items.GetStart() < reached || items.GetEnd() <= items.GetStart() || items.End > array.Count {
			return invalid("the tasks to run must be ascending ranges within the array's %d items", array.Count)
		}
		reached = items.End
	}
	return checkPriority(spec.Priority)
}

func checkPriority(priority api.Priority) error {
	if _, known := api.Priority_name[int32(priority)]; !known {
		return invalid("unknown priority %d; use VERY_LOW, LOW, NORMAL, HIGH or VERY_HIGH", priority)
	}
	return nil
}

func checkItems(array *api.Array) error {
	if array == nil {
		return nil
	}
	var numbered uint64
	for _, numbers := range array.Ranges {
		numbered += uint64(numbers.GetCount())
	}
	switch {
	case len(array.Command) == 0 || array.Command[0] == "":
		return invalid("the array has no command")
	case len(array.Ranges) > 0 && numbered != uint64(array.Count):
		return invalid("the array's ranges hold %d items, but its count is %d", numbered, array.Count)
	case array.Count == 0 && array.Items == nil:
		return invalid("the array's count is 0; set it to the number of items, or to 1 for a single command")
	}
	return nil
}

func checkFiles(spec *api.JobSpec) error {
	names := make([]string, 0, len(spec.Files))
	for _, file := range spec.Files {
		name := file.GetName()
		if name == "" || name == "." || name == ".." || strings.ContainsAny(name, "/\x00") {
			return invalid("a shipped file is named %q; use a plain file name", name)
		}
		names = append(names, name)
	}
	slices.Sort(names)
	for i := 1; i < len(names); i++ {
		if names[i] == names[i-1] {
			return invalid("two shipped files are named %q; rename one, as in FILE#NAME", names[i])
		}
	}
	var size uint64
	for blob := range blobs(spec) {
		size += min(blob.Size, api.MaxShippedBytes+1)
	}
	if size > api.MaxShippedBytes {
		return overLimit("the job ships over %d MiB, which is the limit; put large files on shared storage and name them by URI",
			api.MaxShippedBytes>>20)
	}
	return nil
}

func invalid(format string, args ...any) error {
	return api.Refuse(api.Refusal_INVALID, format, args...)
}

func overLimit(format string, args ...any) error {
	return api.Refuse(api.Refusal_OVER_LIMIT, format, args...)
}
