package dispatch

import (
	"fmt"
	"slices"
	"time"

	"github.com/jobtracker/jobtracker/api"
)

const (
	minHeartbeat = 100 * time.Millisecond
	// heartbeatPerTracker keeps a large cluster to 2,500 heartbeats a second each way.
	heartbeatPerTracker = 400 * time.Microsecond
	checksPerGrace      = 100
	// maxRejoinGraces bounds how long absent trackers are awaited while others are still coming back.
	maxRejoinGraces = 3
)

// contact is the holder of a tracker's name.
type contact struct {
	info    *api.TrackerInfo
	stream  uint64   // the newest seen in this term
	session *Session // nil between streams
	heard   time.Time
	losing  bool // its loss is on the way to the log

	rival      string // another data folder that has asked for the name,
	rivalSince time.Time
}

type liveness struct {
	began, checked time.Time
	joined         time.Time // the latest welcome
}

// Heartbeat is how often both ends of a stream send.
func (l *Leader) Heartbeat() time.Duration {
	spread := (time.Duration(len(l.contacts)) * heartbeatPerTracker).Truncate(minHeartbeat)
	return max(min(max(spread, minHeartbeat), l.config.Grace/4), time.Millisecond)
}

// CheckInterval is how often Next must be called while no job is live.
func (l *Leader) CheckInterval() time.Duration { return min(l.config.Grace/20, time.Second) }

// expect awaits a tracker that the log counts as alive.
func (l *Leader) expect(now time.Time, name string) {
	if tracker := l.state.Tracker(name); tracker != nil && !tracker.Lost {
		l.contacts[name] = &contact{info: tracker.Info, heard: now}
	}
}

// forget follows a loss in the log, unless the tracker has come back since.
func (l *Leader) forget(name string) {
	if contact := l.contacts[name]; contact != nil && (contact.losing || contact.stream == 0) {
		delete(l.contacts, name)
	}
}

// admit decides whether a stream may speak for its name, and closes the one that did.
func (l *Leader) admit(now time.Time, hello *api.Hello) (*contact, error) {
	info := hello.Info
	holder := l.contacts[info.Name]
	switch {
	case holder == nil || holder.losing && holder.info.FolderId != info.FolderId:
	case holder.info.FolderId != info.FolderId:
		return nil, holder.refuseRival(now, info)
	case info.Incarnation < holder.info.Incarnation:
		return nil, errSuperseded(info.Name)
	case info.Incarnation == holder.info.Incarnation && hello.Stream <= holder.stream:
		return nil, api.Refuse(api.Refusal_TRY_LATER, "a newer stream has taken this one's place")
	case holder.session == nil:
	case info.Incarnation > holder.info.Incarnation:
		holder.session.close(now, errSuperseded(info.Name))
	default:
		holder.session.Hangup(now)
	}
	admitted := &contact{info: info, stream: hello.Stream, heard: now}
	l.contacts[info.Name] = admitted
	return admitted, nil
}

// refuseRival is final only once the holder has spoken after the rival did, since the holder's machine may just have died.
func (c *contact) refuseRival(now time.Time, rival *api.TrackerInfo) error {
	if c.rival != rival.FolderId {
		c.rival, c.rivalSince = rival.FolderId, now
	}
	if c.session != nil && c.heard.After(c.rivalSince) {
		c.rival = ""
		return api.Refuse(api.Refusal_NAME_TAKEN, "a tracker named %q is already running at %s; choose another with --name", rival.Name, c.info.Address)
	}
	return api.Refuse(api.Refusal_TRY_LATER, "a tracker named %q, with another data folder, is not yet lost", rival.Name)
}

func errSuperseded(name string) error {
	return api.Refuse(api.Refusal_NAME_TAKEN, "a newer process has the data folder of tracker %q; give each tracker an empty folder of its own, not a copy", name)
}

// checkSilence takes work from quiet trackers, and loses those whose grace is over.
func (l *Leader) checkSilence(now time.Time) {
	grace, gap := l.config.Grace, now.Sub(l.liveness.checked)
	if gap < grace/checksPerGrace {
		return
	}
	l.liveness.checked = now
	// While this server stood still, it could hear nobody.
	stalled := max(gap-2*l.CheckInterval(), 0)
	rejoining := now.Sub(l.liveness.joined) < grace/10 && now.Sub(l.liveness.began) < maxRejoinGraces*grace
	quiet := max(grace/4, 3*l.Heartbeat())
	var names []string
	for name, contact := range l.contacts {
		contact.heard = contact.heard.Add(min(stalled, now.Sub(contact.heard)))
		if now.Sub(contact.heard) > quiet && !contact.losing {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range names {
		switch contact := l.contacts[name]; {
		case now.Sub(contact.heard) > grace && (contact.stream > 0 || !rejoining):
			l.lose(now, contact, fmt.Sprintf("it was silent for %s", grace))
		case contact.session != nil:
			contact.session.fall(now)
		}
	}
}

func (l *Leader) lose(now time.Time, contact *contact, why string) {
	if contact.session != nil {
		contact.session.close(now, api.Refuse(api.Refusal_TRY_LATER, "the tracker was counted lost: %s", why))
	}
	contact.losing = true
	l.enqueue(&api.Command{Op: &api.Command_LoseTracker{LoseTracker: &api.LoseTracker{
		Name: contact.info.Name, Incarnation: contact.info.Incarnation, Reason: why,
	}}})
}
