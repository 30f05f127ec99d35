//go:build linux

package cgroups

import (
	"path"
	"strings"
)

// Owner is the pod and the container that a group is, or is within. It is zero outside the pods.
type Owner struct{ PodUID, ContainerID string }

// OwnerOf returns the owner of a group.
func OwnerOf(group, podsGroup string) (owner Owner) {
	below, ok := strings.CutPrefix(group, podsGroup+"/")
	if !ok || podsGroup == "" {
		return Owner{}
	}
	for name := range strings.SplitSeq(below, "/") {
		if owner.PodUID != "" {
			owner.ContainerID = containerID(name)
			break
		}
		owner.PodUID = PodUID(name)
	}
	return owner
}

func holdsPods(group string) bool {
	name := strings.TrimSuffix(path.Base(group), ".slice")
	return name == "kubepods" || strings.HasSuffix(name, "-kubepods")
}

// PodUID returns the UID in a name like podUID or kubepods-burstable-podUID.slice, or nothing.
func PodUID(name string) string {
	if slice, ok := strings.CutSuffix(name, ".slice"); ok {
		// A dash means nesting to systemd, so the kubelet writes those of the UID as underscores.
		name = strings.ReplaceAll(slice[strings.LastIndexByte(slice, '-')+1:], "_", "-")
	}
	if uid, ok := strings.CutPrefix(name, "pod"); ok && IsUID(uid) {
		return uid
	}
	return ""
}

// IsUID recognises a pod's UID, which for a static pod is a hash with no dashes.
func IsUID(text string) bool {
	return len(text) >= 32 && len(text) <= 36 && !strings.ContainsFunc(text, func(r rune) bool { return r != '-' && notHex(r) })
}

// containerID returns the ID in a name like ID, crio-ID or cri-containerd-ID.scope, or nothing.
func containerID(name string) string {
	name = strings.TrimSuffix(name, ".scope")
	if id := name[strings.LastIndexByte(name, '-')+1:]; IsContainerID(id) && !strings.Contains(name, "conmon") {
		return id
	}
	return ""
}

// IsContainerID recognises the ID of a container or a sandbox.
func IsContainerID(text string) bool { return len(text) == 64 && !strings.ContainsFunc(text, notHex) }

func notHex(r rune) bool { return (r < '0' || r > '9') && (r < 'a' || r > 'f') }
