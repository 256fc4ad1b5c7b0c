package supervise

import (
	"cmp"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// actAs changes the calling thread alone, as the unix package's calls do.
// The runtime never clones a new thread from one that is locked.
func actAs(u *User) (restore func(), err error) {
	ownGroups := make([]int, len(u.Groups))
	for i, group := range u.Groups {
		ownGroups[i] = int(group)
	}
	runtime.LockOSThread()
	groups, err := unix.Getgroups()
	if err == nil {
		err = unix.Setgroups(ownGroups)
	}
	if err != nil {
		runtime.UnlockOSThread()
		return nil, err
	}
	gid, gidErr := unix.SetfsgidRetGid(int(u.GID))
	uid, uidErr := unix.SetfsuidRetUid(int(u.UID))
	restore = func() {
		if err := cmp.Or(unix.Setfsuid(uid), unix.Setfsgid(gid), unix.Setgroups(groups)); err != nil {
			panic("supervise: cannot take back the tracker's own rights: " + err.Error())
		}
		runtime.UnlockOSThread()
	}
	// These calls report no refusal: asking for an invalid id reads the current one.
	nowUID, _ := unix.SetfsuidRetUid(-1)
	nowGID, _ := unix.SetfsgidRetGid(-1)
	if gidErr != nil || uidErr != nil || nowUID != int(u.UID) || nowGID != int(u.GID) {
		restore()
		return nil, syscall.EPERM
	}
	return restore, nil
}
