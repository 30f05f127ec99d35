package hostdir

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// maxOverflow has room for every default file of a busy node several times over, and
// for an agent's Tasks together to stay well within its pod's memory limit.
const maxOverflow = 32 << 20

// overflow keeps in memory the files that a full or failing disk refused, so that they
// can still be uploaded and diagnosed. Until it is enabled it admits nothing.
type overflow struct {
	mu      sync.Mutex
	enabled bool
	used    int64
	// cause is the disk's first error.
	cause error
	files map[string]memoryFile
}

type memoryFile struct {
	entry   artifact.File
	content []byte
}

func (o *overflow) enable() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.enabled, o.files = true, map[string]memoryFile{}
}

func (o *overflow) capacity() int64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.enabled {
		return 0
	}
	return maxOverflow
}

// admit sets aside memory for n bytes that the disk refused, and reports whether it could.
func (o *overflow) admit(n int64, cause error) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.enabled || o.used+n > maxOverflow {
		return false
	}
	o.used, o.cause = o.used+n, cmp.Or(o.cause, cause)
	return true
}

func (o *overflow) giveBack(n int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.used -= n
}

func (o *overflow) diskError() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.cause
}

// add keeps a file whose bytes were admitted, in place of an earlier version.
func (o *overflow) add(entry artifact.File, content []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.used -= o.files[entry.Path].entry.Size
	o.files[entry.Path] = memoryFile{entry, content}
}

// remove drops a file of which a later version has reached the disk.
func (o *overflow) remove(name string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.used -= o.files[name].entry.Size
	delete(o.files, name)
}

func (o *overflow) snapshot() map[string]memoryFile {
	o.mu.Lock()
	defer o.mu.Unlock()
	return maps.Clone(o.files)
}

// KeepRefusedInMemory lets files that the disk refuses stay in memory, where Contents finds
// them. It must come before the first file. PrepareUpload does the same.
func (f *Folder) KeepRefusedInMemory() { f.overflow.enable() }

// Unsaved returns the names of the files that are only in memory, and the disk's error.
func (f *Folder) Unsaved() (names []string, cause error) {
	return slices.Sorted(maps.Keys(f.overflow.snapshot())), f.overflow.diskError()
}
