// Package protocol is what the manager and a runner say to each other. The
// runner gets an Assignment in its pod's environment and leaves an Answer in its
// termination message, so it needs no API server.
package protocol

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// Version changes when one side could misread the other. Adding a field does not.
const Version = 1

// What a runner finds in its pod.
const (
	AssignmentVariable = "NODEOBS_ASSIGNMENT"
	HostRoot           = "/host"
	StorageDir         = "/artifacts"
	CredentialsDir     = "/var/run/nodeobs/cluster"
	// BucketKeysDir and BucketCADir hold the keys of a Secret and of a ConfigMap.
	BucketKeysDir = "/var/run/nodeobs/bucket-keys"
	BucketCADir   = "/var/run/nodeobs/bucket-ca"
	// ScriptsDir holds each of the administrator's scripts under its name.
	ScriptsDir    = "/var/run/nodeobs/scripts"
	TokenFile     = "token"
	ClusterCAFile = "ca.crt"
)

// A pod that cannot mount the node's root at HostRoot has HostRootVariable set to UnmountedHostRoot.
const (
	HostRootVariable  = "NODEOBS_HOST_ROOT"
	UnmountedHostRoot = "/proc/1/root"
)

const (
	// collectMargin covers reaching the daemons, waiting for a busy profiler, and the snapshots.
	collectMargin = 100 * time.Second
	// UploadTimeout bounds the upload of a runner's own folder, and then that of the backlog.
	UploadTimeout = 10 * time.Minute
	// BacklogTimeout is for how long a runner takes up what earlier ones failed to upload.
	BacklogTimeout = 30 * time.Second
	// StopGrace is how long a runner has to save its work once it is told to stop.
	StopGrace = 30 * time.Second
	// StartLead is how long after a Run's first offer its agents start together. They take their snapshots in that time.
	StartLead = 350 * time.Millisecond
)

// CollectTimeout is the longest that a runner collects for.
func CollectTimeout(c *v1alpha2.Collection) time.Duration {
	// The gaps between slices add up, and the more so on a slow daemon.
	return c.Duration.Duration + c.Duration.Duration/20 + collectMargin
}

// RunnerTimeout is the longest that a runner lives.
func RunnerTimeout(plan *v1alpha2.Plan) time.Duration {
	timeout := CollectTimeout(&plan.Collection) + StopGrace
	if plan.Storage.S3 != nil {
		timeout += BacklogTimeout + 2*UploadTimeout
	}
	return timeout
}

// Assignment is one node's work.
type Assignment struct {
	Version    int                      `json:"v"`
	ClusterID  string                   `json:"clusterID,omitempty"`
	Run        artifact.Run             `json:"run"`
	Node       Node                     `json:"node"`
	Collection v1alpha2.Collection      `json:"collection"`
	Storage    v1alpha2.Storage         `json:"storage"`
	Runtime    v1alpha2.RuntimeSettings `json:"runtime,omitzero"`
	// Sampling can forbid the use of perf events.
	Sampling v1alpha2.SamplingSettings `json:"sampling,omitzero"`
	// NotAfter is when the manager gives the node up. A runner must not start later.
	NotAfter time.Time `json:"notAfter,omitzero"`
	// StartAt is when the Run's other nodes open their windows, if that was agreed.
	StartAt time.Time `json:"startAt,omitzero"`
	// Relay is set for a runner that is not on the node.
	Relay *artifact.Relay `json:"relay,omitempty"`
	// Cluster is set if the profile Census was asked for by name, and the API server could be asked.
	Cluster *v1alpha2.ClusterFacts `json:"cluster,omitempty"`
	// UploadOnly asks for the upload of what an earlier runner collected.
	UploadOnly bool `json:"uploadOnly,omitempty"`
}

// Node is what the Node object says about itself.
type Node = v1alpha2.NodeFacts

// AssignmentOf returns a Task's work.
func AssignmentOf(task *v1alpha2.NodeObservabilityTask, node Node, notAfter time.Time) Assignment {
	plan := &task.Spec.Plan
	node.Name = task.Spec.NodeName
	return Assignment{
		Version: Version, ClusterID: plan.ClusterID, Run: RunOf(&task.Spec.Run), Node: node,
		Collection: plan.Collection, Storage: plan.Storage, Runtime: plan.Runtime, Sampling: plan.Sampling, NotAfter: notAfter.UTC(),
	}
}

// Folder returns the node's folder, relative to the storage root.
func (a *Assignment) Folder() string { return artifact.NodeFolder(a.Run.Folder(), a.Node.Name) }

// Host returns the node that the runner is on.
func (a *Assignment) Host() string {
	if a.Relay != nil {
		return a.Relay.Host
	}
	return a.Node.Name
}

// Urgent reports whether someone is waiting for a diagnosis: the work names the profile Census,
// and no Schedule asked for it. Its runner waits neither for the profiler nor long for a stuck daemon.
func (a *Assignment) Urgent() bool { return a.Run.Schedule == "" && a.Collection.NamesCensus() }

// NodeLabel returns the value of v1alpha2.LabelNode for a node.
func NodeLabel(node string) string { return fmt.Sprintf("%.20x", sha256.Sum256([]byte(node))) }

// FolderID names a node's folder in few bytes, among those of one host.
func FolderID(folder string) string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(folder))) }

// RunOf returns the identity under which a Run's files are stored.
func RunOf(ref *v1alpha2.RunReference) artifact.Run {
	f := &ref.Trigger
	return artifact.Run{
		Namespace: ref.Namespace, Name: ref.Name, UID: string(ref.UID), Created: ref.Created.UTC(), Schedule: ref.Schedule,
		Trigger: artifact.Trigger{Name: f.Name, Source: string(f.Source), Reason: f.Reason, Node: f.Node, Time: f.Time.UTC()},
	}
}

// Encode returns the value for AssignmentVariable.
func (a Assignment) Encode() (string, error) {
	a.Version = Version
	data, err := json.Marshal(a)
	// The kubelet expands $(NAME) in a variable's value.
	return strings.ReplaceAll(string(data), "$", `\u0024`), err
}

// DecodeAssignment is the inverse of Encode.
func DecodeAssignment(text string) (*Assignment, error) {
	var a Assignment
	if err := json.Unmarshal([]byte(text), &a); err != nil {
		return nil, fmt.Errorf("$%s holds no assignment: %w", AssignmentVariable, err)
	}
	if a.Version != Version {
		return nil, fmt.Errorf("the manager speaks version %d and this runner %d: give both the same image", a.Version, Version)
	}
	return &a, nil
}
