package supervise

import (
	"cmp"
	"fmt"
	"os/user"
	"strconv"
	"syscall"
)

// User is a system user other than the tracker's own. Only root can act as one.
type User struct {
	Name, Home string
	UID, GID   uint32
	Groups     []uint32
}

// LookupUser finds a system user by name.
func LookupUser(name string) (*User, error) {
	account, err := user.Lookup(name)
	if err != nil {
		return nil, err
	}
	groups, err := account.GroupIds()
	number := func(text string) uint32 {
		id, parseErr := strconv.ParseUint(text, 10, 32)
		err = cmp.Or(err, parseErr)
		return uint32(id)
	}
	found := &User{Name: account.Username, Home: account.HomeDir, UID: number(account.Uid), GID: number(account.Gid)}
	for _, group := range groups {
		found.Groups = append(found.Groups, number(group))
	}
	if err != nil {
		return nil, fmt.Errorf("user %s: %w", name, err)
	}
	return found, nil
}

func (u *User) credential() *syscall.Credential {
	return &syscall.Credential{Uid: u.UID, Gid: u.GID, Groups: u.Groups}
}

// Do calls f with the user's rights to files, and the user as the owner of new ones, so that a job
// cannot borrow the tracker's rights by naming a path. Goroutines that f starts do not get them.
// Calls may nest. A nil User just calls f.
func (u *User) Do(f func() error) error {
	if u == nil {
		return f()
	}
	restore, err := actAs(u)
	if err != nil {
		return fmt.Errorf("act as the user %s: %w", u.Name, err)
	}
	defer restore()
	return f()
}
