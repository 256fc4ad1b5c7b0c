package shuffle

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"sync/atomic"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/keyspec"
)

// merge is a loser tree over segments. Of equal keys, the earlier segment's comes first.
//
// Cursor i is leaf n+i. Each inner node keeps the loser of the match played there,
// so replacing the winner replays only the matches on its own way to the root.
type merge struct {
	ctx   context.Context
	order *keyspec.Order
	maps  []input // which segments' origins refer to

	cursors []cursor
	losers  []player
	winner  player
	started bool
	loaded  atomic.Int64 // bytes of blocks
	err     error
}

// player carries a word of its cursor's key, so that most matches never look at the cursor.
type player struct {
	word   uint64
	cursor uint64
}

// exhausted is above every key's word.
const exhausted = math.MaxUint64

// open needs each segment's bufferBytes of buffers.
func (m *merge) open(segments []segment, buffers []byte) {
	m.cursors, m.losers = make([]cursor, len(segments)), make([]player, len(segments))
	for i, s := range segments {
		c := &m.cursors[i]
		if c.segment = s; s.data != nil {
			c.length = 0
		}
		size := s.bufferBytes()
		c.buffer, buffers = buffers[:size], buffers[size:]
	}
}

func (m *merge) close() {
	for i := range m.cursors {
		m.cursors[i].unmap()
	}
	m.cursors, m.winner.word, m.started = nil, exhausted, true
}

// next returns the cursor that holds the next record, or nil.
func (m *merge) next() *cursor {
	switch {
	case m.started && m.winner.word != exhausted:
		m.replay(m.advance(m.winner.cursor))
	case m.started || len(m.cursors) == 0:
		return nil
	default:
		m.winner, m.started = m.play(1), true
	}
	if m.winner.word == exhausted || m.err != nil {
		m.winner.word = exhausted
		return nil
	}
	return &m.cursors[m.winner.cursor]
}

// play fills the tree under a node, and returns the winner there.
func (m *merge) play(node int) player {
	if node >= len(m.cursors) {
		return m.advance(uint64(node - len(m.cursors)))
	}
	winner, loser := m.play(2*node), m.play(2*node+1)
	if loser.word < winner.word || loser.word == winner.word && m.breakTie(loser, winner) {
		winner, loser = loser, winner
	}
	m.losers[node] = loser
	return winner
}

func (m *merge) replay(p player) {
	losers := m.losers
	for node := (uint64(len(losers)) + p.cursor) / 2; node > 0; node /= 2 {
		rival := losers[node]
		// Who wins is a coin toss, so swap by mask: a branch would be mispredicted half the time.
		var swap uint64
		if rival.word < p.word {
			swap = math.MaxUint64
		}
		if rival.word == p.word && m.breakTie(rival, p) {
			swap = math.MaxUint64
		}
		word, cursor := (rival.word^p.word)&swap, (rival.cursor^p.cursor)&swap
		losers[node] = player{rival.word ^ word, rival.cursor ^ cursor}
		p = player{p.word ^ word, p.cursor ^ cursor}
	}
	m.winner = p
}

// breakTie reports whether a comes before b, whose word is the same.
func (m *merge) breakTie(a, b player) bool {
	if goesOn(a.word) {
		if order := bytes.Compare(m.cursors[a.cursor].sortKey, m.cursors[b.cursor].sortKey); order != 0 {
			return order < 0
		}
	}
	return a.cursor < b.cursor
}

func (m *merge) advance(i uint64) player {
	c := &m.cursors[i]
	if len(c.records) == 0 && !m.load(c) {
		return player{exhausted, i}
	}
	if !c.parse() {
		m.fail(c, errCorrupt)
		return player{exhausted, i}
	}
	if m.order == nil {
		c.sortKey = c.key
	} else {
		c.sortKey = m.order.AppendSortKey(c.sortKey[:0], c.key)
	}
	return player{wordOf(c.sortKey), i}
}

func (m *merge) load(c *cursor) bool {
	if m.err == nil {
		m.err = m.ctx.Err()
	}
	if m.err != nil {
		return false
	}
	size, err := c.nextBlock()
	m.loaded.Add(size)
	if err != nil && !errors.Is(err, io.EOF) {
		m.fail(c, err)
	}
	return err == nil
}

func (m *merge) fail(c *cursor, err error) {
	if c.origin == ownData {
		m.err = fmt.Errorf("read back sorted records: %w", err)
		return
	}
	from := m.maps[c.origin]
	m.err = &FetchError{Maps: []*api.AttemptID{from.attempt.ID()}, Tracker: from.source.GetName(), Cause: err}
}
