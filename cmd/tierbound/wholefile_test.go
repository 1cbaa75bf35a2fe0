package main

import (
	"bytes"
	"io"
	"os"
	"runtime"
	"strings"
	"testing"
)

func openLargeFile(t *testing.T, text string) *os.File {
	t.Helper()
	file, err := os.Open(writeClassifyFile(t, text))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.Close() })
	return file
}

func TestALargeFileIsReadFromWhereItStandsToItsEnd(t *testing.T) {
	text := strings.Repeat("line\n", minMapped) + "last"
	for _, offset := range []int64{0, 3} {
		file := openLargeFile(t, text)
		if _, err := file.Seek(offset, io.SeekStart); err != nil {
			t.Fatal(err)
		}
		var got string
		err := withContent(file, int64(len(text)), func(content []byte) error { got = string(content); return nil })
		if err != nil || got != text[offset:] {
			t.Errorf("from %d: got %d bytes, %v", offset, len(got), err)
		}
	}
}

func TestAFileOverTheLimitIsRefused(t *testing.T) {
	err := withContent(openLargeFile(t, strings.Repeat("a", 2<<20+1)), 2<<20, func([]byte) error { return nil })
	if err == nil || !strings.Contains(err.Error(), "limit of 2 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestAFileCutShortWhileReadIsAnError(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("files are not mapped")
	}
	file := openLargeFile(t, strings.Repeat("a", minMapped))
	err := withContent(file, minMapped, func(content []byte) error {
		if err := os.Truncate(file.Name(), 0); err != nil {
			return err
		}
		t.Errorf("counted %d bytes that are gone", bytes.Count(content, []byte("a")))
		return nil
	})
	if err == nil || !strings.Contains(err.Error(), "cut short") {
		t.Errorf("got %v", err)
	}
}
