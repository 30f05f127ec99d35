//go:build linux

package kernfile

import (
	"bytes"
	"math"
	"sync"
)

type buffer [16 << 10]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

// Number returns the number that a text begins with, after any blanks. It is 0 for a word such as
// "max", and for a number that is negative or too large.
func Number[T ~string | ~[]byte](text T) (n int64) {
	i := 0
	for i < len(text) && (text[i] == ' ' || text[i] == '\t') {
		i++
	}
	for ; i < len(text) && text[i] >= '0' && text[i] <= '9'; i++ {
		digit := int64(text[i] - '0')
		if n > (math.MaxInt64-digit)/10 {
			return 0
		}
		n = n*10 + digit
	}
	return n
}

// Line returns the rest of the first line that begins with prefix, or nothing.
func Line(text []byte, prefix string) []byte {
	for len(text) > 0 {
		var line []byte
		line, text, _ = bytes.Cut(text, []byte("\n"))
		if len(line) >= len(prefix) && string(line[:len(prefix)]) == prefix {
			return line[len(prefix):]
		}
	}
	return nil
}

// Value returns the number that follows prefix at the start of a line, or 0.
func Value(text []byte, prefix string) int64 { return Number(Line(text, prefix)) }
