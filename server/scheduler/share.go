package scheduler

import "slices"

// share is a queue, a user within a queue, or a job: something that competes with its siblings for slots.
type share struct {
	parent *share
	rule   rule
	used   int64   // slots
	turn   uint64  // when a task of its last began or ended, or else when it was made: equals take turns
	lines  []*line // one for each class in which it has tasks waiting
}

// rule ranks a share among its siblings.
type rule interface{ rank(*class) rank }

// line is a share's place among those that wait in one class.
type line struct {
	place[*line]
	share    *share
	class    *class
	parent   *line
	children ranking[*line]
	job      *job // at a leaf
}

func (l *line) siblings() *ranking[*line] {
	if l.parent == nil {
		return &l.class.waiting
	}
	return &l.parent.children
}

func (l *line) rerank() { l.siblings().set(&l.place, l.share.rule.rank(l.class)) }

// firstJob is the job below the line that is furthest below its share.
func (l *line) firstJob() *job {
	for l.job == nil {
		l = l.children.first()
	}
	return l.job
}

// before compares the first jobs of two lines, which may be of different classes, where their paths part.
func (l *line) before(o *line) bool {
	for l.share == o.share && l.job == nil {
		l, o = l.children.first(), o.children.first()
	}
	return l.rank.before(o.rank)
}

// wait puts the share, and those above it, in line in a class.
func (s *share) wait(c *class) *line {
	for _, l := range s.lines {
		if l.class == c {
			return l
		}
	}
	l := &line{share: s, class: c}
	l.owner = l
	if s.parent != nil {
		l.parent = s.parent.wait(c)
	}
	s.lines = append(s.lines, l)
	l.rerank()
	return l
}

// leave takes the line away, and those above it that it leaves empty.
func (l *line) leave() {
	for ; l != nil && len(l.children) == 0; l = l.parent {
		l.siblings().drop(&l.place)
		l.share.lines = slices.DeleteFunc(l.share.lines, func(other *line) bool { return other == l })
	}
}

func (s *share) rerank() {
	for _, l := range s.lines {
		l.rerank()
	}
}

// use counts slots, or gives them back, here and above.
func (s *share) use(slots int64) {
	for ; s != nil; s = s.parent {
		s.used += slots
		s.rerank()
	}
}

// serve sends the share, and those above it, behind their equals. A call of use must follow.
func (s *share) serve(turn uint64) {
	for ; s != nil; s = s.parent {
		s.turn = turn
	}
}

// user is one user's jobs in a fair queue, or all the jobs of a FIFO queue.
type user struct {
	share
	name string
	jobs int
}

func (u *user) rank(*class) rank { return rank{value: float64(u.used), turn: u.turn} }
