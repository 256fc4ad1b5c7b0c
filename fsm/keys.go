package fsm

import (
	"github.com/jobtracker/jobtracker/api"
)

// A request's key is kept for minKeyKeepUs however busy the cluster is. The newest keptKeys are kept for maxKeyKeepUs.
const (
	minKeyKeepUs = 10 * minuteUs
	maxKeyKeepUs = 24 * 60 * minuteUs
	keptKeys     = 50_000
)

// KeyBytes is the length of a command's key.
const KeyBytes = 16

type requestKey [KeyBytes]byte

func keyOf(raw []byte) (key requestKey) {
	copy(key[:], raw)
	return key
}

type answered struct {
	key        requestKey
	stamp, seq uint64 // of the job that the request made, if any
	timeUs     int64
}

func (a answered) job() *api.JobID {
	if a.seq == 0 {
		return nil
	}
	return &api.JobID{Stamp: a.stamp, Seq: a.seq}
}

// keyLog remembers the requests that have had their effect.
type keyLog struct {
	oldestFirst []answered // Elements never change, so a snapshot shares them.
	dropped     uint32     // Like the positions, it may wrap.
	position    map[requestKey]uint32
}

func newKeyLog() keyLog { return keyLog{position: map[requestKey]uint32{}} }

func (l *keyLog) find(key requestKey) (*api.JobID, bool) {
	position, seen := l.position[key]
	if !seen {
		return nil, false
	}
	return l.oldestFirst[position-l.dropped].job(), true
}

func (l *keyLog) add(key requestKey, job *api.JobID, nowUs int64) {
	l.position[key] = l.dropped + uint32(len(l.oldestFirst))
	l.oldestFirst = append(l.oldestFirst, answered{key, job.GetStamp(), job.GetSeq(), nowUs})
}

func (l *keyLog) oldestExpired(nowUs int64) bool {
	if len(l.oldestFirst) == 0 {
		return false
	}
	age := nowUs - l.oldestFirst[0].timeUs
	return age > maxKeyKeepUs || age > minKeyKeepUs && len(l.oldestFirst) > keptKeys
}

func (l *keyLog) expire(nowUs int64) {
	for l.oldestExpired(nowUs) {
		delete(l.position, l.oldestFirst[0].key)
		l.oldestFirst = l.oldestFirst[1:]
		l.dropped++
	}
}
