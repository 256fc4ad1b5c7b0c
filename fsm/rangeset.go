package fsm

import (
	"iter"

	"github.com/tidwall/btree"
)

// rangeSet is a set of tasks, held as ranges that neither overlap nor touch.
type rangeSet struct {
	ends btree.Map[taskKey, taskKey] // by start; an end is exclusive
}

// floor returns the last range that starts at or before key.
func (r *rangeSet) floor(key taskKey) (start, end taskKey, found bool) {
	r.ends.Descend(key, func(s, e taskKey) bool {
		start, end, found = s, e, true
		return false
	})
	return start, end, found
}

func (r *rangeSet) has(key taskKey) bool {
	_, end, _ := r.floor(key)
	return key < end
}

// add takes a range none of which is in the set.
func (r *rangeSet) add(start, end taskKey) {
	if start == end {
		return
	}
	if before, touching, found := r.floor(start); found && touching == start {
		start = before
	}
	if after, touches := r.ends.Delete(end); touches {
		end = after
	}
	r.ends.Set(start, end)
}

// remove takes a key that is in the set.
func (r *rangeSet) remove(key taskKey) {
	start, end, _ := r.floor(key)
	if key+1 < end {
		r.ends.Set(key+1, end)
	}
	if start < key {
		r.ends.Set(start, key)
	} else {
		r.ends.Delete(start)
	}
}

// within yields the ranges that start before limit, cut off below from.
func (r *rangeSet) within(from, limit taskKey) iter.Seq2[taskKey, taskKey] {
	return func(yield func(start, end taskKey) bool) {
		first, _, _ := r.floor(from)
		r.ends.Ascend(first, func(start, end taskKey) bool {
			return start < limit && (end <= from || yield(max(start, from), end))
		})
	}
}
