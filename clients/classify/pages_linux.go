package classify

import "golang.org/x/sys/unix"

// prefault asks for a new buffer's pages all at once, which costs half as much as
// a fault for each. It is only advice, and kernels before 5.14 refuse it.
func prefault(buffer []byte) { _ = unix.Madvise(buffer, unix.MADV_POPULATE_WRITE) }
