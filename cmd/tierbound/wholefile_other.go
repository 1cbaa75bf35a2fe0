//go:build !unix

package main

import (
	"errors"
	"os"
)

func mapFile(*os.File, int) (content []byte, unmap func([]byte) error, err error) {
	return nil, nil, errors.ErrUnsupported
}
