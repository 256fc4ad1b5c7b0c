package mapred

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"reflect"

	"github.com/jobtracker/jobtracker/internal/gotask"
)

// Reducer is handed to a step's Reduce function.
type Reducer struct{ *Task }

// Write adds a line to the output, with tabs between its fields. A struct, slice or array gives one field for each
// of its parts, unless it has a String method. A field that holds a line end fails the attempt.
func (r *Reducer) Write(fields ...any) {
	line := r.line
	for _, field := range fields {
		line = appendFields(line, reflect.ValueOf(field))
	}
	r.writeLine(line)
}

// groups reads sorted records, one key at a time.
type groups[K comparable, V any] struct {
	keys    *codec[K]
	values  *codec[V]
	records *gotask.Reader
	key     []byte // The present group's.
	unread  bool   // The reader is at a record that has not been handed out.
	ended   bool
}

// advance reports whether there is an unread record, and whether it is of the present group.
func (g *groups[K, V]) advance() (more, same bool) {
	if !g.unread && !g.ended {
		g.unread = g.records.Next()
		g.ended = !g.unread
	}
	return g.unread, g.unread && g.key != nil && bytes.Equal(g.records.Key(), g.key)
}

// next skips what is left of the present group, and returns the key of the one after.
func (g *groups[K, V]) next() (key K, ok bool) {
	more, same := g.advance()
	for ; same; more, same = g.advance() {
		g.unread = false
	}
	if !more {
		return key, false
	}
	if g.key = append(g.key[:0], g.records.Key()...); g.key == nil {
		g.key = []byte{}
	}
	return g.keys.decode(g.key), true
}

func (g *groups[K, V]) each(yield func(V) bool) {
	for _, same := g.advance(); same; _, same = g.advance() {
		if g.unread = false; !yield(g.values.decode(g.records.Value())) {
			return
		}
	}
}

func (s Step[K, V]) reduce(r *Reducer, in *groups[K, V]) error {
	reduce, values := s.Reduce, iter.Seq[V](in.each)
	if reduce == nil {
		reduce = s.defaultReduce(in)
	}
	for key, ok := in.next(); ok && r.err == nil; key, ok = in.next() {
		if err := reduce(r, key, values); err != nil {
			return fmt.Errorf("%w\nat the key %.200q", err, fmt.Sprint(key))
		}
	}
	return cmp.Or(r.err, in.records.Err())
}

func (s Step[K, V]) defaultReduce(in *groups[K, V]) func(*Reducer, K, iter.Seq[V]) error {
	return func(r *Reducer, key K, _ iter.Seq[V]) error {
		var held V
		holding := false
		write := func() { r.writeLine(in.values.appendText(in.keys.appendText(r.line, key), held)) }
		in.each(func(value V) bool {
			if holding && s.Combine != nil {
				value = s.Combine(held, value)
			} else if holding {
				write()
			}
			held, holding = value, true
			return true
		})
		write()
		return nil
	}
}
