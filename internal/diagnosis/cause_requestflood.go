package diagnosis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
)

// RequestFlood is a client that keeps a daemon busy with its requests.
const RequestFlood FindingKind = "RequestFlood"

var requestFlood = Rule{
	Name: RequestFlood, Family: Work,
	Doc: "The kubelet serves 5 requests a second for one path, other than its profiles, and uses 0.05 cores. " +
		"Or the runtime and its shims spend 0.05 cores, and 0.003 more for each pod, " +
		"on lists, status and stats while the kubelet asks for few. The culprit is the client that sends far more than the others, or else the only one that does any work. With neither there is no cause.",
	Needs:    []Need{needsProcesses, needsOperations, needsWindow},
	Explains: also(busyness, ManyFiles, CPUHog, DaemonLeak),
	Check:    OnNode(findRequestFloods),
}

const (
	// Scrapers and health checks together make about one request a second.
	floodRequests = 5
	requestCores  = 0.05
	// kubeletQueries a second are what a kubelet asks while nothing changes, with room to spare.
	kubeletQueries = 20
	// leastClientCores tells a client that works from one that is only connected.
	leastClientCores = 0.005
)

func findRequestFloods(e *analysis.Examination) (result Result) {
	for _, daemon := range e.Census.Daemons() {
		loadOn := runtimeLoad
		if daemon.Name == artifact.Kubelet {
			loadOn = kubeletLoad
		}
		load, backing := loadOn(e, daemon.Name)
		if load == "" {
			continue
		}
		client, found := busiestClient(e.Census, daemon)
		if !found {
			if daemon.Name == artifact.Kubelet || client.Name != "" {
				result.Inconclusive = append(result.Inconclusive, Unchecked{Daemon: daemon.Name, Why: fmt.Sprintf("%s serves %s, but no one client stands out", daemon.Name, load)})
			}
			continue
		}
		result.add(caused(client.cause(
			fmt.Sprintf("floods %s with %s.", daemon.Name, load),
			"Have it ask less often, or stop it. "+client.look(),
			append(backing, cite(e, artifact.CensusProcesses, fmt.Sprintf("it is the busiest of the clients of %s", daemon.Name)))...)))
	}
	return result
}

// runtimeLoad is kubeletLoad for a runtime, which keeps no count of its requests.
func runtimeLoad(e *analysis.Examination, daemon artifact.Daemon) (load string, backing []Evidence) {
	answering := []analysis.Subsystem{analysis.ListingAndStatus, analysis.ContainerStats, analysis.GRPC}
	cores := coresIn(e, daemon, answering...)
	switch profile, profiled := e.Measure(analysis.Source{Daemon: daemon, Kind: analysis.CPU}); {
	case !profiled && !startsOrStops(e):
		cores = coresOf(e, daemon) / 2 // Without a profile, only a load twice as large is put down to requests.
	case cores > profile.Value/4:
		cores += shimCores(e.Census) // containerd passes each question about a container's use on to its shim.
	}
	if cores < requestCores+restingCoresPerPod*float64(len(e.Census.AllPods)) || e.Runtime == nil {
		return "", nil
	}
	queries := float64(e.Runtime.Count) / requestSeconds(e)
	if queries > kubeletQueries {
		return "", nil
	}
	return fmt.Sprintf("requests, which cost it %s", inCores(cores)), append(citeDaemonWork(e, answering...),
		citeMetrics(e, fmt.Sprintf("the kubelet itself makes only %.0f list and status calls a second", queries)))
}

func shimCores(c *analysis.Census) (cores float64) {
	for _, p := range c.AllProcesses() {
		if p.Role == census.RoleShim {
			cores += c.Processes.PerSecond(p.CPUSeconds)
		}
	}
	return cores
}

func requestSeconds(e *analysis.Examination) float64 {
	return max(e.MetricsWindow.Seconds(), e.Census.Seconds())
}

// kubeletLoad words the requests that the kubelet serves, or returns "" if they are ordinary.
func kubeletLoad(e *analysis.Examination, daemon artifact.Daemon) (load string, backing []Evidence) {
	// The kubelet's counts include the runners of other Runs. Each asks for several profiles, and a little of other paths.
	const profilesPath = "debug"
	var total int
	var top string
	for _, path := range slices.Sorted(maps.Keys(e.Requests)) {
		total += e.Requests[path]
		if path != profilesPath && e.Requests[path] > e.Requests[top] {
			top = path
		}
	}
	seconds := requestSeconds(e)
	rate := float64(e.Requests[top]) / seconds
	if rate < floodRequests || coresOf(e, daemon) < requestCores {
		return "", nil
	}
	return fmt.Sprintf("%.0f requests a second for /%s", rate, top), append(
		[]Evidence{citeMetrics(e, fmt.Sprintf("the kubelet served %d requests in %s, and used %s", total, lasting(seconds), inCores(coresOf(e, daemon))))},
		citeDaemonWork(e, analysis.ContainerStats, analysis.ContainerLogs, analysis.Metrics, analysis.ServingHTTP)...)
}

// startsOrStops reports whether the kubelet gave the runtime any work beyond questions.
func startsOrStops(e *analysis.Examination) bool {
	for name, operation := range e.Operations {
		if operation.Count > 0 && !evidence.IsQuery(name) {
			return true
		}
	}
	return false
}

// busiestClient goes by what each client sent. The kernel does not count that for a Unix socket, and a client's
// CPU may go to anything, so there a client stands out only by connecting anew, or if no other does any work.
func busiestClient(c *analysis.Census, daemon census.Daemon) (_ blame, found bool) {
	// A connection that was opened and closed between two looks sent at least a handshake.
	const handshakeBytes = 1024
	var sent, worked shares
	for _, peer := range daemon.Clients {
		b, process, outside := blameClient(c, peer)
		if !outside {
			continue
		}
		if peer.ReceivedBytes > 0 || peer.Seen > peer.Open {
			sent.add(b, float64(peer.ReceivedBytes)+handshakeBytes*float64(peer.Seen-peer.Open))
		}
		if process != nil && c.Cores(process) >= leastClientCores {
			worked.add(b, c.Cores(process))
		}
	}
	const farBusier, manyHandshakes = 0.7, 5 * handshakeBytes
	if top := sent.largest(); top.amount >= manyHandshakes || daemon.Name == artifact.Kubelet && sent.total > 0 {
		return top.blame, top.fraction >= farBusier
	}
	return worked.largest().blame, len(worked.groups) == 1
}

// blameClient returns the process that makes the requests too, if it is known. For short-lived clients that
// is their parent. The daemons, their tools and the runner are no outside clients.
func blameClient(c *analysis.Census, peer census.Peer) (_ blame, _ *census.Process, outside bool) {
	// The first process is the parent of every shim, service and orphan, and makes none of their requests.
	var parent *census.Process
	if peer.Parent != 1 {
		parent = c.Process(peer.Parent)
	}
	process := cmp.Or(c.Process(peer.PID), parent)
	if process != nil && process.AgeSeconds < 1 && parent != nil && !analysis.IsMachinery(parent.Role) {
		process = parent
	}
	if process != nil {
		b := blameProcess(c, process)
		return b, process, !b.ours && (!analysis.IsMachinery(process.Role) || process.ContainerID != "")
	}
	if pod := cmp.Or(c.Pod(peer.PodUID), podWithAddress(c, peer.Address)); pod != nil {
		return blamePod(pod, ""), nil, !pod.Ours
	}
	b := blameNamed(v1alpha2.CulpritProcess, cmp.Or(peer.Name, peer.Address))
	if peer.Name == "" {
		b.who, b.remote = "A client at "+peer.Address, true
	}
	return b, nil, b.Name != "" && !slices.Contains(machineryNames, peer.Name)
}
