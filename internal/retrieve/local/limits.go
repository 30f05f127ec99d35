package local

import (
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"
)

const (
	// maxEntries bounds the files and folders of all that is named.
	maxEntries = 500_000
	// maxUnpacked bounds what archives hold, files that are passed over included.
	maxUnpacked = 64 << 30
	// maxRatio bounds how many times its own size an archive holds, beyond the first ratioGrace bytes.
	// Logs pack to a twentieth or so, and zeros to a thousandth.
	maxRatio, ratioGrace = 200, 256 << 20
	// maxHeld bounds the files that are kept in memory, and what loose ones unpack to.
	maxHeld = 1 << 30
	// maxSearched bounds the logs that are searched beyond their start.
	maxSearched = 1 << 30
	// maxZipDirectory bounds a zip's list of entries, which is read whole before they can be counted.
	maxZipDirectory = 64 << 20
	// maxLoose bounds the loose profiles and dumps.
	maxLoose = 10_000
	// maxName and maxDepth bound the path of an entry.
	maxName, maxDepth = 4096, 100
)

// limitError refuses all of an input, and not just one file of it.
type limitError string

func (e limitError) Error() string { return string(e) }

func isOverLimit(err error) bool {
	_, over := errors.AsType[limitError](err)
	return over
}

// budget counts what has been read against the limits.
type budget struct {
	entries        int
	unpacked, held int64
}

func (b *budget) addEntries(n int) error {
	if b.entries += n; b.entries > maxEntries {
		return errTooManyEntries
	}
	return nil
}

var errTooManyEntries = limitError(fmt.Sprintf("it is over the limit of %s files and folders: name only the folder with the profiles, unpacked", humanize.Comma(maxEntries)))

func (b *budget) hold(size int64) error {
	if b.held += size; b.held > maxHeld {
		return limitError(fmt.Sprintf("its runs, profiles and dumps are over the limit of %s: name fewer. A run that is unpacked, and named by its folder, has no such limit", humanize.IBytes(maxHeld)))
	}
	return nil
}

// checkUnpacked takes an archive's own size, and what it is known to hold so far.
func checkUnpacked(packed int64, unpacked uint64) error {
	switch {
	case unpacked > maxUnpacked:
		return limitError(fmt.Sprintf("it unpacks to more than the limit of %s: unpack the profiles alone", humanize.IBytes(maxUnpacked)))
	case unpacked > ratioGrace && unpacked/maxRatio > uint64(packed):
		return limitError(fmt.Sprintf("it unpacks to more than the limit of %d times its size: if you trust it, unpack it and name the folder", maxRatio))
	}
	return nil
}
