package host

import (
	"bytes"
	"fmt"
	"sync"

	"github.com/nodeobs/node-observability-operator/internal/store/hostdir"
)

// Buffer holds up to a limit, and can be read while a writer that was given up on still has it.
type Buffer struct {
	limit int

	mu   sync.Mutex
	data []byte
}

// NewBuffer returns a Buffer that takes limit bytes.
func NewBuffer(limit int64) *Buffer { return &Buffer{limit: int(limit)} }

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	n := min(len(p), b.limit-len(b.data))
	if b.data = append(b.data, p[:n]...); n < len(p) {
		return n, fmt.Errorf("it was cut at %s", hostdir.Size(b.limit))
	}
	return n, nil
}

// Bytes returns a copy of what has been written.
func (b *Buffer) Bytes() []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	return bytes.Clone(b.data)
}
