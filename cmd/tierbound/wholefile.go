package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
)

// minMapped is the size from which mapping a file is quicker than copying it.
const minMapped = 1 << 20

// withContent calls use with the rest of an input, which is valid until use returns.
func withContent(input io.Reader, limit int64, use func(content []byte) error) error {
	if file, ok := input.(*os.File); ok {
		info, err := file.Stat()
		offset, _ := file.Seek(0, io.SeekCurrent) // a pipe has none, and is not mapped
		if err == nil && offset == 0 && info.Size() >= minMapped && info.Size() <= limit {
			if content, unmap, err := mapFile(file, int(info.Size())); err == nil {
				return errors.Join(useMapped(content, use), unmap(content))
			}
		}
	}
	content, err := io.ReadAll(io.LimitReader(input, limit+1))
	if err != nil {
		return err
	}
	if int64(len(content)) > limit {
		return fmt.Errorf("it is over the limit of %d MiB: split it", limit>>20)
	}
	return use(content)
}

// useMapped turns the fault that comes of reading a truncated file into an error.
func useMapped(content []byte, use func([]byte) error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case interface{ Addr() uintptr }:
			err = errors.New("it was cut short, or its disk failed, while it was being read")
		default:
			panic(cause)
		}
	}()
	return use(content)
}
