// Package lines stands between a program's output and a library that reads messages from it.
package lines

import (
	"bufio"
	"cmp"
	"io"
)

// MaxBytes bounds a line.
const MaxBytes = 64 << 20

// Filter returns the lines of a stream that keep wants, and reads no further ahead than that takes.
// end is told once why there are no more, which is [io.EOF] or [bufio.ErrTooLong] if the stream is sound.
func Filter(from io.Reader, keep func(line []byte) bool, end func(error)) io.Reader {
	f := &filter{scanner: bufio.NewScanner(from), keep: keep, end: end}
	f.scanner.Buffer(nil, MaxBytes)
	return f
}

type filter struct {
	scanner *bufio.Scanner
	keep    func([]byte) bool
	end     func(error)
	rest    []byte
	err     error
}

func (f *filter) Read(p []byte) (int, error) {
	for len(f.rest) == 0 && f.err == nil {
		if !f.scanner.Scan() {
			f.err = cmp.Or(f.scanner.Err(), io.EOF)
			f.end(f.err)
		} else if line := f.scanner.Bytes(); f.keep(line) {
			f.rest = append(line[:len(line):len(line)], '\n')
		}
	}
	n := copy(p, f.rest)
	f.rest = f.rest[n:]
	return n, f.err
}
