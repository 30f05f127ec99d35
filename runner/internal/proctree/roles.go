//go:build linux

package proctree

import (
	"os"
	"slices"
	"strings"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/runner/internal/stuck"
)

// maxDepth bounds a walk up the tree, which a PID that was used again during a reading could make endless.
const maxDepth = 1000

// ProberPrefix begins the name of a process that a runner started to ask a file system. One that
// gets no answer can outlive its runner.
const ProberPrefix = "nodeobs-"

// Roles returns the role of each process that has one, by PID.
func (s *Snapshot) Roles(daemons []int) map[int]census.Role {
	roles := make(map[int]census.Role, len(s.Processes))
	runners := s.runners()
	var roleOf func(p *Process, depth int) census.Role
	roleOf = func(p *Process, depth int) census.Role {
		if p == nil || depth > maxDepth {
			return ""
		}
		role, known := roles[p.PID]
		switch {
		case known:
			return role
		case p.kernel:
			role = census.RoleKernel
		case slices.Contains(daemons, p.PID):
			role = census.RoleDaemon
		case slices.Contains(runners, p.PID), strings.HasPrefix(p.Name, ProberPrefix) && p.PodUID == "" && (p.state == 'D' || p.Exiting()):
			role = census.RoleRunner
		default:
			parent := s.Find(p.Parent)
			role = roleBelow(p, parent, roleOf(parent, depth+1))
		}
		roles[p.PID] = role
		return role
	}
	for _, p := range s.Processes {
		roleOf(p, 0)
	}
	return roles
}

func roleBelow(p, parent *Process, parentRole census.Role) census.Role {
	switch {
	case parentRole == census.RoleRunner:
		return census.RoleRunner
	case IsShim(p.Name) && p.ContainerID == "":
		return census.RoleShim
	case parentRole == "" || parentRole == census.RoleKernel:
		return ""
	case becomesContainer(p, parent, parentRole):
		return census.RoleTool
	case p.ContainerID != "" || parent.ContainerID != "":
		return ""
	case parentRole != census.RoleDaemon && p.Group != parent.Group:
		return "" // It is a container that is no pod's, such as one of Docker's.
	case parentRole == census.RoleShim && p.Group == "":
		return "" // Without cgroups a workload cannot be told from a tool.
	default:
		return census.RoleTool
	}
}

// IsShim goes by the name of a process.
func IsShim(name string) bool {
	return strings.HasPrefix(name, "containerd-shim") || name == "conmon" || name == "conmonrs"
}

// becomesContainer recognises the child of an OCI runtime that is in a container's cgroup, and has not yet started the workload.
func becomesContainer(p, parent *Process, parentRole census.Role) bool {
	if strings.HasPrefix(p.Name, "runc:[") {
		return true
	}
	return p.Name == "crun" && (parentRole == census.RoleShim || parent.Name == "crun")
}

// runners returns this process, and others that run the same program, such as the agent beside a Job.
func (s *Snapshot) runners() []int {
	self := s.Find(os.Getpid())
	if self == nil {
		return nil
	}
	var namesakes []int
	for _, p := range s.Processes {
		if p.Name == self.Name && p != self {
			namesakes = append(namesakes, p.PID)
		}
	}
	program := func(pid int) string {
		path, _ := os.Readlink(folder(s.proc, pid) + "/exe") // It may have ended.
		return path
	}
	runners, own := []int{self.PID}, program(self.PID)
	for i, other := range stuck.Each(&statReads, namesakes, program) {
		if own != "" && other.Value == own {
			runners = append(runners, namesakes[i])
		}
	}
	return runners
}
