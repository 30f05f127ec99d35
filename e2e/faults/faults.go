// Package faults makes the dev cluster's nodes sick, in the ways that real nodes get sick.
//
//	lab, err := faults.Open(ctx, dev, workloadProgram)
//	scene := lab.On("node-2")
//	defer scene.Undo(ctx)
//	err = faults.LogFlood.Stage(ctx, scene)
//
// A fault in [All] stays inside its node's namespaces and cgroups, and takes a bounded share of the kernel
// that all nodes have in common. One that exhausts or changes a kernel is only in [OnVM]. A fault knows its
// culprit, and nothing of the rules that should find it.
package faults

import (
	"context"
	"slices"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/e2e/faults/answer"
)

// Fault is one way for a node to be sick.
type Fault struct {
	Name string
	// Culprit is who a diagnosis must name, by any of these names.
	Culprit []answer.Culprit
	// Blocks is set if no pod can start on the node. It has the CRI methods that hang or fail.
	Blocks []string
	// NeedsAgent is set if no pod can start, and the kubelet cannot tell why either.
	NeedsAgent bool
	// NeedsPriority is set if the kubelet admits only critical pods, and evicts all others.
	NeedsPriority bool
	// Stage returns once the fault shows. Whether or not it fails, [Scene.Undo] restores the node.
	Stage func(context.Context, *Scene) error
}

// All has every fault for the nodes that share the machine's kernel, family by family.
var All = slices.Concat(busyDaemons, hangs, leaks, starvation, sickDaemons)

// OnVM has the faults for the VM: some that other nodes get too, for cgroup v2's sake, and then those that need a kernel or systemd.
var OnVM = slices.Concat(againOnVM(LogFlood, frozenCgroup, threads, oomKills, unlimitedPod), kernelLimits, nodePressure, sickUnits, sickDisks)

func againOnVM(faults ...Fault) []Fault {
	for i := range faults {
		faults[i].Name = "vm-" + faults[i].Name
	}
	return faults
}

// On returns what a diagnosis must say of the fault on a node.
func (f Fault) On(node string) answer.Fault { return answer.Fault{Node: node, AnyOf: f.Culprit} }

// SeenFromOutside returns what a diagnosis must say when the fault keeps our Job from starting, and there is no agent.
func (f Fault) SeenFromOutside(node string) answer.Fault {
	return answer.Fault{Node: node, AnyOf: slices.Concat(f.Culprit, theRuntime), Calls: f.Blocks}
}

var (
	theKubelet = named(v1alpha2.CulpritDaemon, "kubelet")
	theRuntime = named(v1alpha2.CulpritDaemon, "containerd", "crio")
)

func named(kind v1alpha2.CulpritKind, names ...string) (culprits []answer.Culprit) {
	for _, name := range names {
		culprits = append(culprits, answer.Culprit{Kind: kind, Name: name})
	}
	return culprits
}

func podOf(owner string) []answer.Culprit {
	return []answer.Culprit{{Kind: v1alpha2.CulpritPod, Namespace: Namespace, Owner: owner}}
}

func podNamed(pattern string) []answer.Culprit {
	return []answer.Culprit{{Kind: v1alpha2.CulpritPod, Namespace: Namespace, Name: pattern}}
}
