package v1alpha2

// Names that an installation uses.
const (
	// ConfigName is the name of the one NodeObservability.
	ConfigName = "cluster"
	// DefaultNamespace is where the operator is installed unless the administrator chooses otherwise.
	DefaultNamespace = "node-observability-operator"
	// AgentName is the name of the optional DaemonSet, and of its container.
	AgentName = "node-observability-agent"
	// RunnerServiceAccount is the identity of the pods on the nodes.
	RunnerServiceAccount = "node-observability-runner"
)

// Names by which people without an administrator's rights read the bucket. They are fixed
// because the roles of config/rbac grant these objects by name, and no others.
const (
	// ReadKeySecret holds a key that can only read the bucket. It is in the operator's namespace.
	ReadKeySecret = "node-observability-read-key"
	// AllRunsReaderRole is the Role that may get ReadKeySecret.
	AllRunsReaderRole = "node-observability-all-runs-reader"
	// StoreService leads to the S3 port of a store inside the cluster. It is in the store's namespace.
	StoreService = "node-observability-store"
	// StoreProxyRole is the ClusterRole that may send GET requests to StoreService, through the API server.
	StoreProxyRole = "node-observability-store-proxy"
)

// Labels on Tasks, their Jobs and their pods.
const (
	// LabelRunUID ties an object to its Run, as an owner reference cannot cross namespaces.
	LabelRunUID = Group + "/run-uid"
	// LabelRun holds the Run's name.
	LabelRun = Group + "/run"
	// LabelRunNamespace holds the Run's namespace.
	LabelRunNamespace = Group + "/run-namespace"
	// LabelSchedule is on Runs alone, and holds the name of the Schedule that one came from.
	LabelSchedule = Group + "/schedule"
	// LabelTrigger is on Runs alone, and holds the name of the Trigger that one came from.
	LabelTrigger = Group + "/trigger"
	// LabelNode holds, on a Task, a hash of its node's name, which may be too long for a label.
	LabelNode = Group + "/node"
	// LabelTask holds the name of the Task that a Job or pod works for.
	LabelTask = Group + "/task"
)
