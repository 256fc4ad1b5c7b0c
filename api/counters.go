package api

import (
	"cmp"
	"slices"
)

// Get returns a built-in counter.
func (x *Counters) Get(c Counter) int64 {
	if builtin := x.GetBuiltin(); int(c) < len(builtin) {
		return builtin[c]
	}
	return 0
}

// Add changes a built-in counter.
func (x *Counters) Add(c Counter, delta int64) {
	if delta == 0 {
		return
	}
	if missing := int(c) + 1 - len(x.Builtin); missing > 0 {
		x.Builtin = append(x.Builtin, make([]int64, missing)...)
	}
	x.Builtin[c] += delta
}

// AddUser changes one of the user's counters, which it keeps sorted. A new one past MaxCounters is dropped, and counted.
func (x *Counters) AddUser(group, name string, delta int64) {
	i, found := slices.BinarySearchFunc(x.User, [2]string{group, name}, func(c *UserCounter, want [2]string) int {
		return cmp.Or(cmp.Compare(c.Group, want[0]), cmp.Compare(c.Name, want[1]))
	})
	switch {
	case found:
		x.User[i].Value += delta
	case len(x.User) < MaxCounters:
		x.User = slices.Insert(x.User, i, &UserCounter{Group: group, Name: name, Value: delta})
	default:
		x.Add(Counter_DROPPED_COUNTERS, 1)
	}
}

// Merge adds sign times other: 1 to count an attempt, -1 to take it back.
func (x *Counters) Merge(other *Counters, sign int64) {
	for c, value := range other.GetBuiltin() {
		x.Add(Counter(c), sign*value)
	}
	for _, c := range other.GetUser() {
		x.AddUser(c.Group, c.Name, sign*c.Value)
	}
}
