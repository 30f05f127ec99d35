package hostdir

import (
	"os"

	"golang.org/x/sys/windows"
)

// Windows is never a node. Only the plugin writes there, each folder into a
// directory of its own, so there is nobody to lock out.

func lock(*os.File) error { return nil }

func lockedByOther(*os.File) bool { return false }

// syncDir does nothing, as Windows cannot flush a directory.
func syncDir(*os.File) error { return nil }

func diskSpace(dir string) (free, total int64, err error) {
	name, err := windows.UTF16PtrFromString(dir)
	if err != nil {
		return 0, 0, err
	}
	var available, size uint64
	err = windows.GetDiskFreeSpaceEx(name, &available, &size, nil)
	return int64(available), int64(size), err
}
