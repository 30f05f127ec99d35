//go:build !linux

package host

import (
	"errors"
	"io/fs"
	"os"
)

// Only Linux machines are nodes, so none of this is reached.

// DumpSignal is nil.
var DumpSignal os.Signal

// KernelLog fails.
func KernelLog(int) ([]byte, error) { return nil, errors.ErrUnsupported }

func readShort(string) string            { return "" }
func openPlain(string) (*os.File, error) { return nil, errors.ErrUnsupported }
func ownerOf(fs.FileInfo) string         { return "" }
func tryLock(*os.File) bool              { return true }
