//go:build !linux

package classify

func prefault([]byte) {}
