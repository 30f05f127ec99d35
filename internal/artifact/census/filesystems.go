package census

// FileSystems are those that the daemons and the pods write to, and the mounts that depend on a server.
type FileSystems struct {
	Header
	FileSystems []FileSystem `json:"fileSystems"`
}

// FileSystem is one of them, under one of its mount points.
type FileSystem struct {
	Path string `json:"path"`
	Type string `json:"type"`
	// Source is the device, or the server's export.
	Source string `json:"source,omitempty"`
	// Holds names the daemons' folders that are on it, such as /var/lib/kubelet.
	Holds []string `json:"holds,omitempty"`
	// PodUID is set for one that is mounted as a pod's volume.
	PodUID string `json:"podUID,omitempty"`
	// ReadOnly is as the node has it mounted.
	ReadOnly bool `json:"readOnly,omitempty"`

	// AnswerSeconds is how long statfs took, at the quicker of the two readings. Hung says that it
	// did not return at all, and AnswerSeconds is then how long the runner waited.
	AnswerSeconds float64 `json:"answerSeconds"`
	Hung          bool    `json:"hung,omitempty"`
	// Error is what statfs failed with at both readings, such as "transport endpoint is not connected".
	Error string `json:"error,omitempty"`
	// ServerPID is the process that serves a FUSE mount, where the kernel tells.
	ServerPID int `json:"serverPID,omitempty"`

	// Bytes counts the space that is reserved for root as neither used nor part of the limit, as df does.
	Bytes  Level `json:"bytes,omitzero"`
	Inodes Level `json:"inodes,omitzero"`
	// Device is nil for a file system that has no block device.
	Device *Device `json:"device,omitempty"`
	// Holders are the few that have the most files, and the few that take the most space: pods'
	// volumes, logs and writable layers. On a file system that is nearly full they also include
	// other folders, and processes that keep deleted files open.
	Holders []Holder `json:"holders,omitempty"`
}

// Device is a block device's work in the window.
type Device struct {
	Name       string `json:"name"`
	Operations int64  `json:"operations"`
	// Bytes is what they read and wrote.
	Bytes int64 `json:"bytes,omitempty"`
	// WaitSeconds is the time that those operations took, added up.
	WaitSeconds float64 `json:"waitSeconds"`
	// BusySeconds is the time in which it had any under way.
	BusySeconds float64 `json:"busySeconds"`
	// InFlight counts those under way at the end.
	InFlight int64 `json:"inFlight,omitempty"`
	// Volume is the name of a device-mapper volume, and Suspended says that it was so at both readings.
	Volume    string `json:"volume,omitempty"`
	Suspended bool   `json:"suspended,omitempty"`
}
