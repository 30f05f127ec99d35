package artifact

// Setup is how a runtime that has profiling off is configured on its node, which decides how to turn it on.
type Setup struct {
	// Platform is empty for a runtime that is configured as its makers describe.
	Platform Platform `json:"platform,omitempty"`
	// File is the one to change for containerd, and Version that of its configuration's format.
	File    string `json:"file,omitempty"`
	Version int    `json:"version,omitempty"`
	// Change is empty if File could not be read, or is too unusual for a command to change it.
	Change Change `json:"change,omitempty"`
	// Unit is the systemd service that runs the runtime, if there is one.
	Unit string `json:"unit,omitempty"`
}

// Platform is a distribution that has its own way to configure the runtime.
type Platform string

// The platforms. PlatformK3s includes RKE2.
const (
	PlatformK3s          Platform = "k3s"
	PlatformK0s          Platform = "k0s"
	PlatformMicroK8s     Platform = "microk8s"
	PlatformEKS          Platform = "eks"
	PlatformTalos        Platform = "talos"
	PlatformBottlerocket Platform = "bottlerocket"
	PlatformOpenShift    Platform = "openshift"
)

// Change is what a file needs so that it sets the address of containerd's debug socket.
type Change string

// The changes. TOML allows a table only once, so adding a second would keep containerd from starting.
const (
	CreateFile Change = "create"
	AddTable   Change = "add"
	EditTable  Change = "edit"
)

// DebugPlugin has the debug socket's address from version DebugPluginSince of containerd's configuration on.
// Before that the table debug has it.
const (
	DebugPlugin      = "io.containerd.server.v1.debug"
	DebugPluginSince = 4
)

// DebugHeader matches the line that opens the table with the address. It means the same to sed and to the package regexp.
func (s Setup) DebugHeader() string {
	if s.Version >= DebugPluginSince {
		return `^\s*\[plugins..` + DebugPlugin + `.\]`
	}
	return `^\s*\[debug\]`
}
