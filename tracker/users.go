package tracker

import (
	"fmt"
	"os"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/tracker/supervise"
)

// strangerUser runs, on a root tracker with no task_user, the tasks of those who are not admins.
const strangerUser = "nobody"

// taskUsers decides which system user runs a job's tasks.
type taskUsers struct {
	configured *supervise.User // Nil if that is the tracker's own.
	root       bool            // The tracker's own is root.
}

func findTaskUsers(name string) (taskUsers, error) {
	users := taskUsers{root: os.Geteuid() == 0}
	if name == "" {
		return users, nil
	}
	user, err := supervise.LookupUser(name)
	if err != nil {
		return users, fmt.Errorf("task_user: %w; create it, as with `useradd --system %s`", err, name)
	}
	if int(user.UID) == os.Geteuid() {
		return users, nil
	}
	if !users.root {
		return users, fmt.Errorf("task_user: only a tracker that runs as root can run tasks as %s", name)
	}
	if err := user.Do(func() error { return nil }); err != nil {
		return users, fmt.Errorf("task_user: %w", err)
	}
	users.configured = user
	return users, nil
}

// forJob returns nil for the tracker's own user.
func (u taskUsers) forJob(grant *api.JobGrant) (*supervise.User, error) {
	if u.configured != nil || !u.root || grant.Admin {
		return u.configured, nil
	}
	user, err := supervise.LookupUser(strangerUser)
	if err != nil || user.UID == 0 {
		return nil, fmt.Errorf("the tracker runs as root, %s is not an admin, and there is no unprivileged user %q to run the tasks; set task_user",
			grant.User, strangerUser)
	}
	return user, nil
}
