package shuffle

import "golang.org/x/sys/unix"

// adviseRegion asks for huge pages: sorting jumps about, and would miss the TLB at each record.
func adviseRegion(memory []byte) {
	_ = unix.Madvise(memory, unix.MADV_HUGEPAGE)
	_ = unix.Madvise(memory, unix.MADV_DONTFORK)
}
