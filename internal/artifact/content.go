package artifact

import "io"

// Content is an open file of a node's folder, on a disk or in memory.
type Content interface {
	io.ReaderAt
	io.Closer
}
