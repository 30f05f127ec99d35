//go:build linux

package mounts

import (
	"strings"

	"github.com/nodeobs/node-observability-operator/runner/internal/cgroups"
)

// Owners tells which pod a mount is for. It has the pods' UIDs, by the IDs of their containers and sandboxes.
type Owners map[string]string

// OwnersIn finds the containers among a node's cgroups, which may be nil.
func OwnersIn(members *cgroups.Members) Owners {
	owners := Owners{}
	if members != nil {
		for _, group := range members.Groups {
			if owner := members.Owner(group); owner.ContainerID != "" {
				owners[owner.ContainerID] = owner.PodUID
			}
		}
	}
	return owners
}

// PodOf returns the UID of the pod whose folder or whose container's folder a path is in, or nothing.
func (o Owners) PodOf(path string) string {
	previous := ""
	for name := range strings.SplitSeq(path, "/") {
		if previous == "pods" && cgroups.IsUID(name) {
			return name
		}
		if uid := o[name]; uid != "" {
			return uid
		}
		previous = name
	}
	return ""
}
