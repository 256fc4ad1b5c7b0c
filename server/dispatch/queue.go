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

// take moves the oldest commands to an entry, until that would pass limit bytes. It moves at least one.
func (q *queue) take(entry []pending, limit int) []pending {
	for _, item := range entry {
		limit -= item.bytes
	}
	count, bytes := 0, 0
	for count < min(len(q.items), commandsPerSource) && (count == 0 || bytes+q.items[count].bytes <= limit) {
		bytes += q.items[count].bytes
		count++
	}
	entry = append(entry, q.items[:count]...)
	clear(q.items[:count])
	q.items, q.bytes = q.items[count:], q.bytes-bytes
	return entry
}
