package dispatch

import (
	"google.golang.org/protobuf/proto"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/fsm"
)

// pending is a command on its way to the log, and who waits for it.
type pending struct {
	command *api.Command
	done    func(fsm.Answer) // a client
	session *Session         // a tracker, for its join or a result
	bytes   int
}

type queue struct {
	items []pending
	bytes int
}

func (q *queue) push(item pending) {
	item.bytes = proto.Size(item.command)
	q.items, q.bytes = append(q.items, item), q.bytes+item.bytes
}

// take removes the oldest commands that fit in limit bytes, and at least one.
func (q *queue) take(limit int) []pending {
	count, bytes := 0, 0
	for count < len(q.items) && (count == 0 || bytes+q.items[count].bytes <= limit) {
		bytes += q.items[count].bytes
		count++
	}
	taken := q.items[:count:count]
	if q.items, q.bytes = q.items[count:], q.bytes-bytes; len(q.items) == 0 {
		q.items = nil
	}
	return taken
}
