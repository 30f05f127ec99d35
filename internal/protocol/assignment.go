// Package protocol is what the manager and a runner say to each other. The
// runner gets an Assignment in its pod's environment and leaves an Answer in its
// termination message, so it needs no API server.
package protocol

import (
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
	// ScriptsDir holds each of the administrator's scripts under its name.
	ScriptsDir    = "/var/run/nodeobs/scripts"
	TokenFile     = "token"
	ClusterCAFile = "ca.crt"
)

const (
	// collectMargin covers reaching the daemons, waiting for a busy profiler, and the snapshots.
	collectMargin = 100 * time.Second
	// StopGrace is how long a runner has to save its work once it is told to stop.
	StopGrace = 30 * time.Second
)

// CollectTimeout is the longest that a runner collects for.
func CollectTimeout(c *v1alpha2.Collection) time.Duration {
	// The gaps between slices add up, and the more so on a slow daemon.
	return c.Duration.Duration + c.Duration.Duration/20 + collectMargin
}

// RunnerTimeout is the longest that a runner lives.
func RunnerTimeout(plan *v1alpha2.Plan) time.Duration {
	return CollectTimeout(&plan.Collection) + StopGrace
}

// Assignment is one node's work.
type Assignment struct {
	Version    int                      `json:"v"`
	Run        artifact.Run             `json:"run"`
	Node       Node                     `json:"node"`
	Collection v1alpha2.Collection      `json:"collection"`
	Storage    v1alpha2.Storage         `json:"storage"`
	Runtime    v1alpha2.RuntimeSettings `json:"runtime,omitzero"`
	// NotAfter is when the manager gives the node up. A runner must not start later.
	NotAfter time.Time `json:"notAfter,omitzero"`
}

// Node is what the Node object says about itself.
type Node struct {
	Name string `json:"name"`
	// KubeletAddress is a host and a port.
	KubeletAddress string `json:"kubeletAddress,omitempty"`
	KubeletVersion string `json:"kubeletVersion,omitempty"`
	// RuntimeVersion is like containerd://1.7.2.
	RuntimeVersion string `json:"runtimeVersion,omitempty"`
}

// RunOf returns the identity under which a Run's files are stored.
func RunOf(ref *v1alpha2.RunReference) artifact.Run {
	return artifact.Run{Namespace: ref.Namespace, Name: ref.Name, UID: string(ref.UID), Created: ref.Created.UTC(), Schedule: ref.Schedule}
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
