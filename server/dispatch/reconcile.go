package dispatch

import (
	"time"

	"github.com/jobtracker/jobtracker/api"
)

// A stream's first report is held against the log. The table is the same for run and cleanup attempts.
//
//	the log says            the tracker says            then
//	running there           running                     carry on
//	running there           ended                       log the result, then acknowledge   record
//	ended, or unknown       ended                       acknowledge                        record
//	running there           nothing; new incarnation    lost, and no failure               the join itself
//	running there           nothing; same incarnation   send the launch again              reconcileAttempts
//	ended, or unknown       running                     kill it                            reconcileAttempts
//	a needed map output     not held                    run that map again                 reconcileOutputs
//	job over, or unknown    holds its files             purge them                         reconcileJobs

// joined welcomes a tracker once its join is committed, which also proves that this server still leads.
func (l *Leader) joined(now time.Time, session *Session, refusal error) {
	if session.err != nil {
		return
	}
	name := session.contact.info.Name
	if refusal != nil {
		session.close(now, refusal)
		delete(l.contacts, name)
		l.expect(now, name)
		return
	}
	report := session.hello
	session.hello, l.liveness.joined = nil, now
	orders := session.post()
	orders.Welcome = &api.Welcome{ClusterId: l.config.ClusterID, GraceMs: l.config.Grace.Milliseconds(), Servers: l.config.Servers()}
	orders.Revocations = l.revocations()

	session.rise(now)
	l.reconcileJobs(session, report.Hello)
	l.reconcileAttempts(session, report)
	l.reconcileOutputs(name, report.Hello)
}

func (l *Leader) reconcileJobs(session *Session, hello *api.Hello) {
	for _, held := range hello.Jobs {
		if l.state.Job(held.Job) == nil {
			session.purge(held.Job)
		} else {
			l.hold(session, held.Job)
		}
	}
}

func (l *Leader) reconcileAttempts(session *Session, report *api.Report) {
	name, known := session.contact.info.Name, map[api.AttemptKey]bool{}
	for _, result := range report.Results {
		known[result.Attempt.Key()] = true
	}
	for _, id := range report.Hello.Running {
		if known[id.Key()] = true; !l.state.RunsOn(id.Key(), name) {
			session.kill(id)
		}
	}
	for _, key := range l.state.RunningOn(name) {
		if !known[key] {
			l.assign(session, key)
		}
	}
}

func (l *Leader) reconcileOutputs(name string, hello *api.Hello) {
	held := map[api.AttemptKey]bool{}
	for _, job := range hello.Jobs {
		for i := range min(len(job.MapTasks), len(job.MapNumbers)) {
			held[api.AttemptKey{Job: job.Job, Task: job.MapTasks[i], Number: job.MapNumbers[i]}] = true
		}
	}
	for _, key := range l.state.OutputsOn(name) {
		if !held[key] {
			l.enqueue(&api.Command{Op: &api.Command_LoseOutput{LoseOutput: &api.LoseOutput{
				Attempt: key.ID(), Reason: "its tracker no longer holds it",
			}}})
		}
	}
}
