package history

import (
	"go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
)

// releasePages takes the file's pages out of this process's resident memory. They stay in the page cache.
func releasePages(db *bbolt.DB) {
	// The transaction keeps the mapping in place. It is read-only and shared, so nothing can be lost.
	_ = db.View(func(tx *bbolt.Tx) error {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, db.Info().Data, uintptr(tx.Size()), unix.MADV_DONTNEED)
		return nil
	})
}
