package sim

import (
	"fmt"
	"time"

	"github.com/zeebo/xxh3"
	"google.golang.org/protobuf/proto"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/fsm"
	"github.com/jobtracker/jobtracker/server/dispatch"
)

const tick = 20 * time.Millisecond

// committed is an entry of the one true log, with what its first reader made of it.
type committed struct {
	entry  []byte
	events uint64 // a hash
	state  uint64 // a hash, or 0 if no replica has been hashed here
}

type server struct {
	*world
	name     string
	state    *fsm.State
	applied  int
	snapshot storedSnapshot
	reign    *reign // It outlives the leadership until the server notices.
}

type storedSnapshot struct {
	records [][]byte
	index   int
}

type reign struct {
	*server
	dispatch *dispatch.Leader
	proposed *api.Entry
	streams  []*stream
	over     bool
}

func (w *world) startServers() {
	for i := range 3 {
		w.servers = append(w.servers, &server{world: w, name: fmt.Sprint("server-", i), state: fsm.New()})
	}
	w.elect()
}

func (w *world) elect() {
	if w.leader != nil {
		return
	}
	s := pick(w, w.servers)
	s.catchUp(len(w.log))
	s.reign.end()
	w.term, w.leader = w.term+1, s
	w.note("election", s.name, w.term)
	s.reign = &reign{server: s, dispatch: dispatch.New(s.state, dispatch.Config{
		ClusterID: "sim", Term: w.term, Address: s.name, Grace: grace, Servers: func() []string { return nil },
	}, w.now)}
	s.reign.tick()
}

// depose ends the leadership. The entry in flight may or may not be committed, and its proposer may never learn which.
func (w *world) depose(noticeAfter, electAfter time.Duration) {
	s := w.leader
	if s == nil {
		return
	}
	r := s.reign
	if r.proposed != nil && w.chance(0.5) {
		w.note("entry committed unknown to its leader")
		w.append(r.proposed)
		witness := w.servers[(w.rand.IntN(2)+1+w.indexOf(s))%3]
		witness.catchUp(len(w.log))
		if index := len(w.log); w.chance(0.3) {
			w.after(w.lag(), func() {
				if !r.over && s.applied == index-1 {
					r.apply()
				}
			})
		}
	} else if r.proposed != nil {
		w.note("entry lost with its leader")
	}
	w.leader = nil
	w.after(noticeAfter, r.end)
	w.after(electAfter, w.elect)
}

func (w *world) indexOf(s *server) (index int) {
	for w.servers[index] != s {
		index++
	}
	return index
}

func (w *world) append(entry *api.Entry) { w.log = append(w.log, committed{entry: encode(entry)}) }

func (r *reign) end() {
	if r == nil || r.over {
		return
	}
	r.over = true
	for _, s := range r.streams {
		s.closeAtServer()
	}
}

func (r *reign) leads() bool { return !r.over && r.leader == r.server }

func (r *reign) tick() {
	if !r.over {
		r.pump()
		r.after(tick, r.tick)
	}
}

// pump is the leader's loop: one entry in flight at a time.
func (r *reign) pump() {
	if r.over || r.proposed != nil {
		return
	}
	if r.proposed = r.dispatch.Next(r.now); r.proposed == nil {
		return
	}
	r.after(r.lag(), func() {
		if r.leads() {
			r.append(r.proposed)
			r.apply()
		}
	})
}

func (r *reign) apply() {
	events, answers := r.applyNext(r.proposed)
	r.proposed = nil
	r.dispatch.Applied(r.now, events, answers)
	r.pump()
}

func (s *server) applyNext(entry *api.Entry) ([]*api.Event, []fsm.Answer) {
	events, answers := s.state.Apply(entry)
	hash := xxh3.New()
	for _, event := range events {
		_, _ = hash.Write(encode(event))
	}
	logged := &s.log[s.applied]
	if logged.events == 0 {
		logged.events = hash.Sum64()
		for _, event := range events {
			s.audit(event)
		}
	}
	s.require(logged.events == hash.Sum64(), "%s made other events of entry %d than the first replica did", s.name, s.applied)
	s.applied++
	return events, answers
}

func (s *server) catchUp(index int) {
	for s.applied < index {
		s.reign.end()
		s.applyNext(decode(s.log[s.applied].entry, &api.Entry{}))
	}
}

// takeSnapshot stores the state some time after freezing it, while entries go on being applied.
func (s *server) takeSnapshot() {
	frozen, index := s.state.Snapshot(), s.applied
	s.checkHash(index, records(frozen))
	s.after(s.upTo(200*time.Millisecond), func() {
		stored := records(frozen)
		s.checkHash(index, stored)
		s.snapshot = storedSnapshot{stored, index}
		s.note("snapshot", s.name, index)
	})
}

func (s *server) checkHash(index int, stored [][]byte) {
	if index == 0 {
		return
	}
	hash := xxh3.New()
	for _, record := range stored {
		_, _ = hash.Write(record)
	}
	logged := &s.log[index-1]
	s.require(logged.state == 0 || logged.state == hash.Sum64(), "the state of %s differs from another replica's after entry %d", s.name, index)
	logged.state = hash.Sum64()
}

// restart loads a snapshot, the server's own or one sent by another.
func (s *server) restart(from storedSnapshot) {
	if s.leader == s {
		s.depose(0, s.upTo(300*time.Millisecond))
	}
	s.reign.end()
	s.note("server restart", s.name)
	s.state, s.applied = fsm.New(), from.index
	if unread := from.records; unread != nil {
		var err error
		s.state, err = fsm.Load(func() (*api.Record, error) {
			record := decode(unread[0], &api.Record{})
			unread = unread[1:]
			return record, nil
		})
		s.require(err == nil, "load a snapshot: %v", err)
	}
}

func records(snapshot *fsm.Snapshot) (stored [][]byte) {
	for record := range snapshot.Records() {
		stored = append(stored, encode(record))
	}
	return stored
}

func encode(message proto.Message) []byte {
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(message)
	if err != nil {
		panic(err)
	}
	return data
}

func decode[M proto.Message](data []byte, message M) M {
	if err := proto.Unmarshal(data, message); err != nil {
		panic(err)
	}
	return message
}
