package census

// Tables are the kernel's tables that can fill up.
type Tables struct {
	Header
	// Tables lacks those that this kernel does not have.
	Tables []Table `json:"tables"`
}

// TableName says what a table's entries are, in words that follow a number.
type TableName string

// The tables.
const (
	// Tasks are threads, against the lower of pid_max and threads-max. The holders are pods, and processes outside them.
	Tasks TableName = "tasks"
	// OpenFiles are held by processes.
	OpenFiles TableName = "open files"
	// Mounts are those of the node's own mount namespace. The holders are pods, and else the folders that the mounts are under.
	Mounts TableName = "mounts"
	// Cgroups are held by pods, and else by the cgroups that they are under.
	Cgroups TableName = "cgroups"
	// TrackedConnections are conntrack's entries. Once 80% are used, a census by name estimates the holders from a sample.
	TrackedConnections TableName = "tracked connections"
	// InotifyInstances and InotifyWatches are limited for each user. These tables are of the
	// user who has most, and the holders are that user's processes.
	InotifyInstances TableName = "inotify instances"
	InotifyWatches   TableName = "inotify watches"
	// Sockets are held by processes.
	Sockets TableName = "sockets"
)

// Table is one of them.
type Table struct {
	Name TableName `json:"name"`
	Used Level     `json:"used"`
	// Setting is the sysctl that gives the limit.
	Setting string `json:"setting,omitempty"`
	// Holders are the few that have most, the largest first.
	Holders []Holder `json:"holders,omitempty"`
}
