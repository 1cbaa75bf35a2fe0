//go:build unix

package main

import (
	"os"

	"golang.org/x/sys/unix"
)

func mapFile(file *os.File, size int) (content []byte, unmap func([]byte) error, err error) {
	content, err = unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ, unix.MAP_PRIVATE)
	return content, unix.Munmap, err
}
