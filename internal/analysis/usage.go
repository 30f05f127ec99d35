package analysis

// PodUsage is what one pod used in the window.
type PodUsage struct {
	Namespace string  `json:"namespace"`
	Name      string  `json:"name"`
	Owner     string  `json:"owner,omitempty"`
	Cores     float64 `json:"cores"`
	// CPULimit and MemoryLimit are 0 if there is none.
	CPULimit          float64 `json:"cpuLimit,omitempty"`
	MemoryBytes       int64   `json:"memoryBytes"`
	MemoryLimit       int64   `json:"memoryLimit,omitempty"`
	Tasks             int64   `json:"tasks"`
	IOBytesPerSecond  float64 `json:"ioBytesPerSecond"`
	LogBytesPerSecond float64 `json:"logBytesPerSecond"`
	ProbesPerSecond   float64 `json:"probesPerSecond"`
	// Restarts counts those in the window.
	Restarts int64 `json:"restarts"`
}

// ProcessUsage is what one process used in the window.
type ProcessUsage struct {
	PID   int    `json:"pid"`
	Name  string `json:"name"`
	State string `json:"state"`
	// Owner is its pod, as NAMESPACE/NAME, or else its cgroup.
	Owner string `json:"owner,omitempty"`
	// Cores includes the children that it reaped.
	Cores       float64 `json:"cores"`
	MemoryBytes int64   `json:"memoryBytes"`
	Threads     int64   `json:"threads"`
	Files       int64   `json:"files"`
	Zombies     int64   `json:"zombies,omitempty"`
}
