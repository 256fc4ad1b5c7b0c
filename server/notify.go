package server

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/fsm"
)

const (
	notifyTimeout  = 5 * time.Second
	notifyParallel = 8
	notifyPoll     = 500 * time.Millisecond
	// A call is tried again after as long as has passed since its job ended, within these bounds.
	minNotifyPause = time.Second
	maxNotifyPause = 5 * time.Minute
	notifyFor      = 24 * time.Hour
)

// notifyClient follows no redirect and uses no proxy, since either could lead off the allowed hosts.
var notifyClient = &http.Client{
	Timeout:       notifyTimeout,
	Transport:     &http.Transport{DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// checkNotificationURL holds a URL to notification_hosts, whose entries are HOST or HOST:PORT, with * for any text.
func (s *Server) checkNotificationURL(raw string) error {
	target, err := url.Parse(raw)
	if err != nil || target.Scheme != "http" && target.Scheme != "https" || target.Hostname() == "" || strings.Contains(target.Host, "$") {
		return api.Refuse(api.Refusal_INVALID, "the notification URL must be http://HOST/... or https://HOST/...")
	}
	allowed := slices.ContainsFunc(s.config.Settings.NotificationHosts, func(entry string) bool {
		return slices.ContainsFunc([]string{target.Host, target.Hostname()}, func(host string) bool {
			matches, _ := path.Match(strings.ToLower(entry), strings.ToLower(host))
			return matches || strings.EqualFold(entry, host)
		})
	})
	if !allowed && !s.config.Embedded {
		return api.Refuse(api.Refusal_FORBIDDEN, "the servers may not call %q; an operator can list it under notification_hosts in their configuration", target.Host)
	}
	return nil
}

// notifier remembers, for one term, when each owed call is next due.
type notifier struct {
	*term
	mu    sync.Mutex
	due   map[uint64]time.Time
	slots chan struct{}
	calls sync.WaitGroup
}

// sendNotifications calls each ended job's URL. The log owes a call until it has been made, so a failover repeats it at worst.
func (t *term) sendNotifications() {
	n := &notifier{term: t, due: map[uint64]time.Time{}, slots: make(chan struct{}, notifyParallel)}
	defer n.calls.Wait()
	for t.ctx.Err() == nil {
		var owed []*api.Notification
		_ = t.locked(func(state *fsm.State) error {
			owed = slices.Collect(state.Notifications())
			return nil
		})
		news, poll := t.notify, (<-chan time.Time)(nil)
		if len(owed) > 0 { // Polling bounds the scans, however many jobs end meanwhile.
			news, poll = nil, time.After(notifyPoll)
		}
		for _, notification := range owed {
			if n.claim(notification.Job.Seq) {
				n.slots <- struct{}{}
				n.calls.Go(func() { n.try(notification) })
			}
		}
		select {
		case <-news:
		case <-poll:
		case <-t.ctx.Done():
		}
	}
}

func (n *notifier) claim(job uint64) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if time.Now().Before(n.due[job]) {
		return false
	}
	n.due[job] = time.Now().Add(notifyFor)
	return true
}

func (n *notifier) try(notification *api.Notification) {
	defer func() { <-n.slots }()
	job, age := notification.Job, time.Since(time.UnixMicro(notification.EndedUs))
	err := n.call(notification)
	if err != nil && n.ctx.Err() == nil {
		n.log.Warn("cannot tell a job's URL of its end", "job", job.Name(), "error", err, "will_retry", age < notifyFor)
	}
	settled := err == nil || age >= notifyFor || n.config.Embedded
	if settled {
		_, err = n.commit(n.ctx, &api.Command{Op: &api.Command_Notified{Notified: &api.Notified{Job: job.Seq}}})
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.due[job.Seq] = time.Now().Add(min(max(age, minNotifyPause), maxNotifyPause)); settled && err == nil {
		delete(n.due, job.Seq)
	}
}

func (n *notifier) call(notification *api.Notification) error {
	if err := n.checkNotificationURL(notification.Url); err != nil {
		return err
	}
	target := strings.NewReplacer("$jobId", notification.Job.Name(), "$jobStatus", notification.State.String()).Replace(notification.Url)
	request, err := http.NewRequestWithContext(n.ctx, http.MethodGet, target, nil)
	if err != nil {
		return err
	}
	response, err := notifyClient.Do(request)
	if err != nil {
		return fmt.Errorf("call %s: %w", request.URL.Host, err.(*url.Error).Err) //nolint:errorlint // Do promises this type, whose text would show a token in the URL.
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("%s answered with status %d", request.URL.Host, response.StatusCode)
	}
	return nil
}

// awaitNotifications gives the calls of an embedded server their one try, since no later leader will.
func (s *Server) awaitNotifications() {
	t, _ := s.replica.leading()
	if t == nil {
		return
	}
	ctx, cancel := context.WithTimeout(t.ctx, 2*notifyTimeout)
	defer cancel()
	for ctx.Err() == nil {
		owed := false
		_ = t.locked(func(state *fsm.State) error {
			owed = len(slices.Collect(state.Notifications())) > 0
			return nil
		})
		if !owed {
			return
		}
		time.Sleep(time.Millisecond)
	}
}
