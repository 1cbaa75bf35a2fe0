package classify

import "golang.org/x/sys/unix"

// prefault asks for a new buffer's pages all at once, and for huge ones, which costs
// a tenth as much as a fault for each. It is only advice, which a kernel may refuse.
func prefault(buffer []byte) {
	_ = unix.Madvise(buffer, unix.MADV_HUGEPAGE)
	_ = unix.Madvise(buffer, unix.MADV_POPULATE_WRITE)
}
