package diagnosis

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
)

// StuckDriver is a CSI driver, a device plugin or a DRA driver that does not answer the kubelet.
const StuckDriver FindingKind = "StuckDriver"

var stuckDriver = Rule{
	Name: StuckDriver, Family: Hang,
	Doc: "A call of the kubelet's to a CSI driver, a device plugin or a DRA driver is under way in dumps that span 5 s, or for a minute if it may format or grow a volume. " +
		"The culprit is the one such server that the kubelet stays connected to. With none or several, only its sort is named.",
	Needs:    []Need{needsKubeletDumps},
	Explains: []FindingKind{StuckStop, DaemonDeadlock, StuckOnLock, SlowPodStarts, GoroutineOutlier},
	Check:    OnNode(findStuckDrivers),
}

// driverSort is one sort of the kubelet's plugins.
type driverSort struct {
	name string
	// client is in the names of the gRPC client's methods, before that of the call.
	client string
	// socket matches the paths that such plugins listen on.
	socket *regexp.Regexp
}

var driverSorts = []driverSort{
	{"CSI driver", "/csi.(*nodeClient).", regexp.MustCompile(`csi`)},
	{"device plugin", ".(*devicePluginClient).", regexp.MustCompile(`/device-plugins?/`)},
	{"DRA driver", ".(*dRAPluginClient).", regexp.MustCompile(`\bdra\b`)},
}

// lengthyCalls can run mkfs, fsck or resize2fs.
var lengthyCalls = []string{"NodeStageVolume", "NodeExpandVolume"}

func findStuckDrivers(e *analysis.Examination) (result Result) {
	dumps := e.Dumps[artifact.Kubelet]
	stuck := slices.DeleteFunc(dumps.Groups.Sorted(), func(g *analysis.Group) bool {
		return dumps.Stuck(g) == 0 || g.WaitMinutes == 0 && !longEnough(dumps.Window.Seconds())
	})
	for _, sort := range driverSorts {
		method, seconds := sort.waitingCall(stuck, dumps.Window)
		if method == "" {
			continue
		}
		backing := []Evidence{{File: dumps.File, Says: "in every dump the kubelet waits for " + method}}
		b := blameNamed(v1alpha2.CulpritPlugin, sort.name)
		message := fmt.Sprintf("A %s has not answered the kubelet's %s for %s or more.", sort.name, method, lasting(seconds))
		remedy := "Read the log of the driver's pod on this node, and check what it depends on."
		if server, socket := sort.onlyServer(e.Census); server != nil {
			b = blameProcess(e.Census, server)
			message = fmt.Sprintf("The %s %s has not answered the kubelet's %s for %s or more.", sort.name, b.who, method, lasting(seconds))
			backing = append(backing, cite(e, artifact.CensusProcesses, fmt.Sprintf("through the window the kubelet was connected to %s, at %s", describe(server), socket)))
			if remedy = b.look(); b.pod != nil {
				remedy = "Check what it depends on, such as its storage or its device. To see what it does: " + b.logs()
			}
		}
		result.add(caused(b.causeThat(message, remedy, backing...)))
	}
	return result
}

// waitingCall returns a call to such a plugin among the goroutines that were stuck through a window, and how long it has lasted at least.
func (s driverSort) waitingCall(stuck []*analysis.Group, window time.Duration) (method string, seconds float64) {
	for _, g := range stuck {
		for _, function := range g.Stack {
			if _, method, calls := strings.Cut(function, s.client); calls && (g.WaitMinutes > 0 || !slices.Contains(lengthyCalls, method)) {
				return method, max(window.Seconds(), 60*float64(g.WaitMinutes))
			}
		}
	}
	return "", 0
}

// onlyServer returns nil unless the kubelet stayed connected to exactly one such plugin.
func (s driverSort) onlyServer(c *analysis.Census) (server *census.Process, socket string) {
	for _, daemon := range c.Daemons() {
		for _, plugin := range daemon.Plugins {
			if daemon.Name != artifact.Kubelet || !s.socket.MatchString(plugin.Address) {
				continue
			}
			if server != nil && server.PID != plugin.PID {
				return nil, ""
			}
			server, socket = c.Process(plugin.PID), plugin.Address
		}
	}
	return server, socket
}
