package bundle

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// Gap is something that was asked for and is not in a result.
type Gap struct {
	Node string `json:"node,omitempty"`
	File string `json:"file,omitempty"`
	// Reason is the operator's, or one of the constants below.
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// The reasons for a Gap that arise after the collection.
const (
	FileMissing    = "FileMissing"
	FileUnreadable = "FileUnreadable"
	FileForeign    = "FileForeign"
	NodeMissing    = "NodeMissing"
)

// The reasons for a Gap that come from comparing the files with what was asked for.
const (
	NotCollected = "NotCollected"
	CutShort     = "CutShort"
)

// FromRequest reports whether only a comparison with what was asked for shows the gap.
// Neither a Run's status nor a download reports such a gap.
func (g Gap) FromRequest() bool {
	return g.Reason == NotCollected || g.Reason == CutShort || g.Reason == EarlyLook
}

// LimitsVerdict reports whether the gap could hide a finding. A foreign file cannot,
// and files that were not uploaded are either here or have a gap of their own.
func (g Gap) LimitsVerdict() bool {
	return g.Reason != FileForeign && g.Reason != string(v1alpha2.ReasonUploadFailed)
}

func skipped(node, file string, err error) Gap {
	if errors.Is(err, fs.ErrNotExist) {
		return Gap{Node: node, File: file, Reason: FileMissing, Message: "Skipped: the manifest lists it, but it is not there; download the run again."}
	}
	return Gap{Node: node, File: file, Reason: FileUnreadable, Message: fmt.Sprintf("Skipped: %v.", err)}
}
