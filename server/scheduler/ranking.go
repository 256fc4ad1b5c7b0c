package scheduler

import (
	"container/heap"
	"iter"
)

// rank orders the members of a ranking, lowest first. No two members have the same turn.
type rank struct {
	tier  int
	value float64
	turn  uint64
}

func (r rank) before(o rank) bool {
	switch {
	case r.tier != o.tier:
		return r.tier < o.tier
	case r.value != o.value:
		return r.value < o.value
	}
	return r.turn < o.turn
}

// place is a member's place in one ranking. Its zero value is in none.
type place[T any] struct {
	owner  T
	rank   rank
	index  int
	listed bool
}

// ranking is a heap whose members can be moved and removed.
type ranking[T any] []*place[T]

// set adds a member, or moves it.
func (r *ranking[T]) set(p *place[T], to rank) {
	p.rank = to
	if p.listed {
		heap.Fix(r, p.index)
	} else {
		heap.Push(r, p)
	}
}

func (r *ranking[T]) drop(p *place[T]) {
	if p.listed {
		heap.Remove(r, p.index)
	}
}

// first must not be asked of an empty ranking.
func (r ranking[T]) first() T { return r[0].owner }

// find returns the first member that is acceptable. Its cost grows with the number refused, not with the ranking.
func (r ranking[T]) find(acceptable func(T) bool) (owner T, found bool) {
	if best := r.findBelow(0, acceptable); best != nil {
		return best.owner, true
	}
	return owner, false
}

func (r ranking[T]) findBelow(i int, acceptable func(T) bool) *place[T] {
	if i >= len(r) {
		return nil
	}
	if acceptable(r[i].owner) {
		return r[i]
	}
	left, right := r.findBelow(2*i+1, acceptable), r.findBelow(2*i+2, acceptable)
	if left == nil || right != nil && right.rank.before(left.rank) {
		return right
	}
	return left
}

// inTier yields the members of the first tiers, up to the given one, in no useful order.
func (r ranking[T]) inTier(tier int) iter.Seq[T] {
	return func(yield func(T) bool) { r.walk(0, tier, yield) }
}

func (r ranking[T]) walk(i, tier int, yield func(T) bool) bool {
	return i >= len(r) || r[i].rank.tier > tier || yield(r[i].owner) && r.walk(2*i+1, tier, yield) && r.walk(2*i+2, tier, yield)
}

// The rest is for container/heap.

func (r ranking[T]) Len() int           { return len(r) }
func (r ranking[T]) Less(i, j int) bool { return r[i].rank.before(r[j].rank) }

func (r ranking[T]) Swap(i, j int) {
	r[i], r[j] = r[j], r[i]
	r[i].index, r[j].index = i, j
}

func (r *ranking[T]) Push(x any) {
	p := x.(*place[T])
	p.index, p.listed = len(*r), true
	*r = append(*r, p)
}

func (r *ranking[T]) Pop() any {
	last := len(*r) - 1
	p := (*r)[last]
	(*r)[last], *r, p.listed = nil, (*r)[:last], false
	return p
}

// without removes one element from a slice whose order does not matter, and tells the element that takes its index.
func without[T any](list []*T, i int, moved func(*T)) []*T {
	last := len(list) - 1
	list[i] = list[last]
	moved(list[i])
	list[last] = nil
	return list[:last]
}
