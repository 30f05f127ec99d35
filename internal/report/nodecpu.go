package report

import (
	"slices"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

// This file lays out the whole node's CPU, from the kernel's samples.

type (
	nodeCPU    = analysis.WholeNode
	podCPU     = analysis.PodCPU
	processCPU = analysis.ProcessCPU
)

var nodeCPUColumns = []usageColumn[nodeCPU]{
	{name: "cores", format: cores, value: func(n *nodeCPU) float64 { return n.Cores }},
	{name: "kernel", format: cores, value: func(n *nodeCPU) float64 { return n.KernelCores }},
	{name: "samples", format: whole, value: func(n *nodeCPU) float64 { return float64(n.Samples) }},
}

var podCPUColumns = []usageColumn[podCPU]{
	{name: "pod", words: func(p *podCPU) string { return v1alpha2.Culprit{Namespace: p.Namespace, Name: p.Name}.String() }},
	{name: "cores", format: cores, value: func(p *podCPU) float64 { return p.Cores + p.Overhead() }},
	{name: "own", format: cores, value: func(p *podCPU) float64 { return p.Cores }},
	{name: "runc", format: cores, value: func(p *podCPU) float64 { return p.RuncCores }},
	{name: "shim", format: cores, value: func(p *podCPU) float64 { return p.ShimCores }},
	{name: "busiest process", words: func(p *podCPU) string { return p.Process }},
}

var processCPUColumns = []usageColumn[processCPU]{
	{name: "process", words: func(p *processCPU) string { return p.Name }},
	{name: "cores", format: cores, value: func(p *processCPU) float64 { return p.Cores }},
	{name: "kernel", format: cores, value: func(p *processCPU) float64 { return p.KernelCores }},
}

func wholeOf(n *analysis.Node) analysis.WholeNode {
	if n.CPU == nil {
		return analysis.WholeNode{}
	}
	return *n.CPU
}

func cpuByNode(r *diagnosis.Report, rows int) usageTable {
	var users []user[nodeCPU]
	for _, node := range r.Nodes {
		if node.CPU != nil {
			users = append(users, user[nodeCPU]{node.Name, node.CPU})
		}
	}
	// Any cause on a node brings it to the top.
	table := tabulate(users, nodeCPUColumns, rows, r.Causes, func(*nodeCPU, v1alpha2.Culprit) bool { return true })
	table.ID, table.Title = nodeCPUID, "CPU by node"
	return table
}

func cpuByPod(r *diagnosis.Report, rows int) usageTable {
	users := usersOf(r.Nodes, func(n *analysis.Node) []podCPU { return wholeOf(n).Pods })
	table := tabulate(users, podCPUColumns, rows, r.Causes, func(p *podCPU, c v1alpha2.Culprit) bool {
		return c.Kind == v1alpha2.CulpritPod && c.Namespace == p.Namespace && c.Name == p.Name
	})
	table.ID, table.Title = podCPUID, "CPU by pod"
	table.Legend = "A pod's cores are its own, and what runc and its shim spent for it. The part of runc is an estimate."
	return table
}

func cpuByProcess(r *diagnosis.Report, rows int) usageTable {
	users := usersOf(r.Nodes, func(n *analysis.Node) []processCPU { return wholeOf(n).Processes })
	table := tabulate(users, processCPUColumns, rows, r.Causes, func(p *processCPU, c v1alpha2.Culprit) bool {
		return (c.Kind == v1alpha2.CulpritProcess || c.Kind == v1alpha2.CulpritDaemon) && c.Name == p.Name
	})
	table.ID, table.Title = processCPUID, "CPU by process"
	return table
}

// cpuProfilesOf returns the means of the daemons' CPU, and then that of the whole node's.
func cpuProfilesOf(r *diagnosis.Report) []analysis.Breakdown {
	profiles := slices.DeleteFunc(slices.Clone(r.Profiles), func(b analysis.Breakdown) bool { return b.Kind != analysis.CPU })
	if r.NodeCPU != nil {
		profiles = append(profiles, *r.NodeCPU)
	}
	return profiles
}

// divisionOf names what a profile's Subsystems are, in a heading.
func divisionOf(source analysis.Source) string {
	if source == analysis.NodeCPU {
		return "PROCESS"
	}
	return "SUBSYSTEM"
}

// titleOf names whose CPU a card divides.
func titleOf(source analysis.Source) string {
	if source == analysis.NodeCPU {
		return "the whole node, by process"
	}
	return string(source.Daemon)
}
