package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/words"
)

// StalledPull is an image pull that barely progresses. Where pulls take turns, it holds up all others.
const StalledPull FindingKind = "StalledPull"

var stalledPull = Rule{
	Name: StalledPull, Family: Hang,
	Doc:      "The kubelet waits for a pull in every dump, while the runtime receives under 100 KiB a second and is not unpacking.",
	Needs:    []Need{needsKubeletDumps, needsProcesses, needsWorkloads, needsWindow},
	Explains: []FindingKind{RuntimeUnanswered, WaitingOnRuntime, SlowPodStarts},
	Check:    OnNode(findStalledPull),
}

const (
	// At stalledPullBytes a second, an image of 100 MiB takes over a quarter of an hour.
	stalledPullBytes = 100 << 10
	// A runtime that unpacks layers receives nothing, but uses CPU and the disk.
	unpackingCores, unpackingBytes = 0.1, 1 << 20
)

// pullSpeed returns what the runtime receives each second, and whether that is all the progress that it makes.
func pullSpeed(e *analysis.Examination) (bytesPerSecond float64, stalled bool) {
	c := e.Census
	for _, daemon := range c.Daemons() {
		p := c.Process(daemon.PID)
		if daemon.Name == artifact.Kubelet || p == nil {
			continue
		}
		for _, server := range daemon.Servers {
			bytesPerSecond += c.Processes.PerSecond(float64(server.ReceivedBytes))
		}
		busy := c.Cores(p)
		if _, profiled := e.Measure(analysis.Source{Daemon: daemon.Name, Kind: analysis.CPU}); profiled {
			busy = coresIn(e, daemon.Name, analysis.ImagePulls, analysis.Snapshots)
		}
		// With no connection, the pull is past its download, or another program does that.
		return bytesPerSecond, len(daemon.Servers) > 0 && bytesPerSecond < stalledPullBytes && busy < unpackingCores && c.Processes.PerSecond(float64(p.IOBytes)) < unpackingBytes
	}
	return 0, false
}

func findStalledPull(e *analysis.Examination) Result {
	if !slices.ContainsFunc(unansweredCalls(e), func(call analysis.WaitingCall) bool { return call.Method == "PullImage" }) {
		return Result{}
	}
	waiting := awaitedImages(e.Census)
	if len(waiting) == 0 {
		return Result{Inconclusive: []Unchecked{{Why: "a pull barely progresses, but no pod is seen to wait for an image"}}}
	}
	first, pods := waiting[0], map[*analysis.Pod]bool{}
	for _, w := range waiting {
		pods[w.pod] = true
	}
	speed, _ := pullSpeed(e)
	message := fmt.Sprintf("The pull of %s for %s barely progresses: %s receives %s a second.", first.image, first.pod, runtimeOf(e), inBytes(speed))
	if len(pods) > 1 {
		message += fmt.Sprintf(" %d pods wait for images.", len(pods))
	}
	return caused(blameNamed(v1alpha2.CulpritImage, first.image).causeThat(message,
		"Check the registry, and the network or proxy on the way to it. With the kubelet's serializeImagePulls set to false, other pulls need not wait for it.",
		append(citeWaitingCalls(e),
			cite(e, artifact.CensusProcesses, "the runtime is connected to "+words.SomeOf(serversOf(e.Census))),
			cite(e, artifact.CensusWorkloads, fmt.Sprintf("%s has been on the node for %s", first.pod, lasting(e.Census.End().Sub(first.pod.Spec.Arrived).Seconds()))))...))
}

// awaitedImage is the image of a pod's next container to start.
type awaitedImage struct {
	pod   *analysis.Pod
	image string
}

// awaitedImages puts first the one that is most likely being pulled: one from a registry that the
// runtime is connected to, and then the one that has waited longest. The others wait their turn.
func awaitedImages(c *analysis.Census) (images []awaitedImage) {
	for _, pod := range c.AllPods {
		if pod.Spec == nil || pod.Spec.Gone || pod.Spec.Arrived.After(c.Workloads.From) {
			continue
		}
		i := slices.IndexFunc(pod.Containers(), func(container census.WorkloadContainer) bool {
			return container.Waiting == "ContainerCreating" || container.Waiting == "PodInitializing" || isBackingOff(container)
		})
		if i >= 0 && !slices.ContainsFunc(pod.Containers()[:i], func(earlier census.WorkloadContainer) bool { return earlier.Init && earlier.Running }) {
			images = append(images, awaitedImage{pod, pulledImage(c, pod, pod.Containers()[i].Image)})
		}
	}
	servers := serversOf(c)
	unlikelihood := func(w awaitedImage) int {
		switch registry, _, _ := strings.Cut(w.image, "/"); {
		case slices.Contains(servers, registry), slices.Contains(servers, registry+":443"):
			return 0
		case slices.ContainsFunc(w.pod.Containers(), isBackingOff):
			return 3
		case latestEvent(c, w.pod, "Pulling") != nil:
			return 1
		}
		return 2
	}
	slices.SortStableFunc(images, func(a, b awaitedImage) int {
		return cmp.Or(cmp.Compare(unlikelihood(a), unlikelihood(b)), a.pod.Spec.Arrived.Compare(b.pod.Spec.Arrived))
	})
	return images
}

// isBackingOff reports whether a container's last pull has failed. It then spends most of its time waiting to try again.
func isBackingOff(container census.WorkloadContainer) bool {
	return container.Waiting == "ErrImagePull" || container.Waiting == "ImagePullBackOff"
}

// pulledImage tells which of a pod's images the kubelet has got to, as it reports no container's start until it has tried all.
func pulledImage(c *analysis.Census, pod *analysis.Pod, otherwise string) string {
	if event := latestEvent(c, pod, "Pulling"); event != nil {
		for _, container := range pod.Containers() {
			if strings.Contains(event.Message, strconv.Quote(container.Image)) {
				return container.Image
			}
		}
	}
	return otherwise
}

// serversOf returns the addresses that the runtime is connected to.
func serversOf(c *analysis.Census) (addresses []string) {
	for _, daemon := range c.Daemons() {
		for _, server := range daemon.Servers {
			if daemon.Name != artifact.Kubelet {
				addresses = append(addresses, server.Address)
			}
		}
	}
	return addresses
}

// latestEvent returns nil if the census has no such Event of a pod.
func latestEvent(c *analysis.Census, pod *analysis.Pod, reason string) *v1alpha2.NodeEvent {
	if c.Cluster == nil {
		return nil
	}
	for i, event := range c.Cluster.Events {
		if event.Namespace == pod.Namespace && event.Pod == pod.Name && event.Reason == reason {
			return &c.Cluster.Events[i]
		}
	}
	return nil
}
