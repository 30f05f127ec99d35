package artifact

import (
	"cmp"
	"fmt"
	"io"
	"time"
)

// FormatVersion is the version of the layout and the manifest that this build writes.
const FormatVersion = 1

// These are far above any real manifest; they stop a foreign file early.
const (
	maxManifestSize    = 4 << 20
	maxManifestEntries = 250_000
)

// Manifest describes one node's folder. It is written last, so a folder that has
// one is complete.
type Manifest struct {
	FormatVersion int `json:"formatVersion"`
	// ClusterID is the UID of the cluster's namespace kube-system. A run by hand has none.
	ClusterID string    `json:"clusterID,omitempty"`
	Run       Run       `json:"run"`
	Node      string    `json:"node"`
	Started   time.Time `json:"started"`
	Finished  time.Time `json:"finished"`
	Request   Request   `json:"request"`
	Versions  Versions  `json:"versions"`
	// Relay is set if the kubelet was reached from elsewhere, through the API server.
	Relay *Relay `json:"relay,omitempty"`
	// Upload is where the folder is to be uploaded, if anywhere.
	Upload *Destination `json:"upload,omitempty"`
	// Outcome is Succeeded, Partial, Failed or Cancelled.
	Outcome string `json:"outcome"`
	// Collected counts the files that hold what was asked for, not host facts or the log.
	Collected int       `json:"collected"`
	Errors    []Problem `json:"errors,omitempty"`
	Warnings  []Problem `json:"warnings,omitempty"`
	Files     []File    `json:"files"`
}

// Request is what was asked for.
type Request struct {
	DurationSeconds int      `json:"durationSeconds"`
	Targets         []string `json:"targets"`
	Profiles        []string `json:"profiles"`
	Scripts         []string `json:"scripts,omitempty"`
}

// Versions are those of the programs involved, where known.
type Versions struct {
	Runner  string `json:"runner"`
	Kubelet string `json:"kubelet,omitempty"`
	Runtime string `json:"runtime,omitempty"`
	Kernel  string `json:"kernel,omitempty"`
}

// Relay tells how a node was collected from elsewhere.
type Relay struct {
	// Host is the node that did it, or empty for a user's own machine.
	Host string `json:"host,omitempty"`
	// Cause is why the node could not do it, unless the relay was asked for.
	Cause *Problem `json:"cause,omitempty"`
}

// Destination is a place in a bucket. It holds no credential.
type Destination struct {
	// Endpoint is a URL with no path.
	Endpoint string `json:"endpoint"`
	Bucket   string `json:"bucket"`
	// Prefix has no slash at either end.
	Prefix string `json:"prefix,omitempty"`
	Region string `json:"region,omitempty"`
	// Addressing is Auto, Path or VirtualHost.
	Addressing string `json:"addressing,omitempty"`
	// Encryption is SSE-S3, SSE-KMS or empty.
	Encryption string `json:"encryption,omitempty"`
	KMSKeyID   string `json:"kmsKeyID,omitempty"`
}

// Problem is something that fell short.
type Problem struct {
	Reason string `json:"reason"`
	Daemon Daemon `json:"daemon,omitempty"`
	// Items are what it cost, such as the kinds of profile.
	Items []string `json:"items,omitempty"`
	// Detail is the underlying error.
	Detail string `json:"detail,omitempty"`
	// Setup is for a runtime that has profiling off.
	Setup *Setup `json:"setup,omitempty"`
	// Message says all of the above, and the remedy, in words.
	Message string `json:"message"`
}

// File is one file of the folder.
type File struct {
	// Path is relative to the node's folder, with forward slashes.
	Path   string `json:"path"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
	// Taken is when the content was read. It is zero where that is not known: in a
	// folder from the first release, and in one whose runner was killed.
	Taken Interval `json:"taken,omitzero"`
	// Sampled marks a daemon's [CPUProfile] that was made from the kernel's samples, as the daemon gave none.
	Sampled bool `json:"sampled,omitempty"`
}

// Interval is the time from asking for a file's content to having all of it, by the
// runner's clock. A snapshot shows one moment within it, and a timed profile nearly all of it.
type Interval struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// ReadManifest decodes a manifest and checks that its paths are safe to use.
func ReadManifest(r io.Reader) (*Manifest, error) {
	var m Manifest
	err := decode(r, Limits{maxManifestSize, maxManifestEntries}, &m)
	err = cmp.Or(err,
		checkListed("problems", len(m.Errors), len(m.Warnings)),
		checkListed("things asked for", len(m.Request.Targets), len(m.Request.Profiles), len(m.Request.Scripts)))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", ManifestFile, err)
	}
	for _, f := range m.Files {
		if err := CheckPath(f.Path); err != nil {
			return nil, fmt.Errorf("%s lists an unsafe file: %w", ManifestFile, err)
		}
	}
	return &m, nil
}
