package scheduler

import (
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/jobtracker/jobtracker/api"
)

// resource is slots, memory, or one that trackers name.
type resource struct {
	kind resourceKind
	name string
}

type resourceKind uint8

const (
	slotsKind resourceKind = iota
	memoryKind
	namedKind
)

// maxAmount keeps sums of amounts far from overflow. It is a pebibyte.
const maxAmount = 1 << 50

// need is a positive amount of one resource.
type need struct {
	resource
	amount int64
}

func (n need) String() string {
	switch n.kind {
	case slotsKind:
		return plural(n.amount, "slot")
	case memoryKind:
		return humanize.IBytes(uint64(n.amount)) + " of memory"
	default:
		return fmt.Sprintf("%d of the resource %q", n.amount, n.name)
	}
}

// needsOf lists slots first.
func needsOf(resources *api.Resources) []need {
	needs := []need{{resource{kind: slotsKind}, int64(max(resources.GetSlots(), 1))}}
	if bytes := resources.GetMemoryBytes(); bytes > 0 {
		needs = append(needs, need{resource{kind: memoryKind}, int64(min(bytes, maxAmount))})
	}
	for _, name := range slices.Sorted(maps.Keys(resources.GetNamed())) {
		if count := resources.Named[name]; count > 0 {
			needs = append(needs, need{resource{namedKind, name}, int64(count)})
		}
	}
	return needs
}

// request is what a task asks of a tracker.
type request struct {
	needs  []need
	labels []string
}

func requestOf(resources *api.Resources, labels []string) request {
	return request{needsOf(resources), slices.Compact(slices.Sorted(slices.Values(labels)))}
}

func (r request) slots() int64 { return r.needs[0].amount }

// rounded asks for up to an eighth more memory, so that close requests become equal.
func (r request) rounded() request {
	const significantBits = 4
	r.needs = slices.Clone(r.needs)
	for i, n := range r.needs {
		if n.kind == memoryKind {
			unit := int64(1) << max(bits.Len64(uint64(n.amount))-significantBits, 0)
			r.needs[i].amount = (n.amount + unit - 1) / unit * unit
		}
	}
	return r
}

// key is equal for equal requests only.
func (r request) key() string {
	var key []byte
	for _, n := range r.needs {
		key = fmt.Appendf(key, "%d%q%d ", n.kind, n.name, n.amount)
	}
	return string(fmt.Appendf(key, "%q", r.labels))
}

func (r request) String() string {
	var parts []string
	for _, n := range r.needs {
		parts = append(parts, n.String())
	}
	for _, label := range r.labels {
		parts = append(parts, fmt.Sprintf("the label %q", label))
	}
	return strings.Join(parts, " and ")
}

func plural(count int64, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", count, noun)
}
