package fsm

import (
	"fmt"

	"github.com/jobtracker/jobtracker/api"
)

func (s *State) joinTracker(info *api.TrackerInfo) error {
	if info.GetName() == "" {
		return invalid("a tracker needs a name")
	}
	old := s.Tracker(info.Name)
	sameFolder := old != nil && old.Info.FolderId == info.FolderId
	switch {
	case sameFolder && info.Incarnation < old.Info.Incarnation:
		return api.Refuse(api.Refusal_NAME_TAKEN, "a newer process has the data folder of tracker %q", info.Name)
	case old == nil || old.Lost:
	case !sameFolder:
		return api.Refuse(api.Refusal_TRY_LATER, "another tracker named %q is not yet lost", info.Name)
	case info.Incarnation == old.Info.Incarnation:
		return nil
	default:
		s.lose(old, "it restarted")
	}
	s.trackers.Set(info.Name, &api.TrackerRecord{Info: info, Draining: old.GetDraining(), SinceUs: s.now()})
	s.announce(&api.Event{Type: api.Event_TRACKER_JOINED, Tracker: info.Name})
	return nil
}

func (s *State) loseTracker(command *api.LoseTracker) error {
	tracker := s.Tracker(command.GetName())
	if tracker == nil || tracker.Lost || tracker.Info.Incarnation != command.Incarnation {
		return conflict("that incarnation of tracker %q is already gone", command.GetName())
	}
	s.lose(tracker, command.Reason)
	return nil
}

func (s *State) lose(tracker *api.TrackerRecord, why string) {
	name := tracker.Info.Name
	s.trackers.Set(name, &api.TrackerRecord{Info: tracker.Info, Lost: true, Draining: tracker.Draining, SinceUs: s.now()})
	s.announce(&api.Event{Type: api.Event_TRACKER_LOST, Tracker: name, Reason: why})
	reason := fmt.Sprintf("tracker %q was lost: %s", name, why)
	for _, key := range s.RunningOn(name) {
		// The loss of one attempt can end its job, and with it the next.
		if job, attempt, err := s.running(key.ID()); err == nil {
			s.finish(job, attempt, lost(reason))
		}
	}
	for _, key := range s.OutputsOn(name) {
		s.dropOutput(key, reason, false)
	}
	delete(s.placed, name)
}

func (s *State) drainTracker(command *api.DrainTracker) error {
	tracker := s.Tracker(command.GetName())
	if tracker == nil {
		return api.Refuse(api.Refusal_NOT_FOUND, "there is no tracker %q; `jobtracker cluster status` lists them", command.GetName())
	}
	s.trackers.Set(command.Name, &api.TrackerRecord{
		Info: tracker.Info, Lost: tracker.Lost, Draining: command.Draining, SinceUs: tracker.SinceUs,
	})
	s.announce(&api.Event{Type: api.Event_TRACKER_DRAIN_CHANGED, Tracker: command.Name})
	return nil
}
