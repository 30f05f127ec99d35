//go:build linux

package podusage

import (
	"maps"
	"time"

	"github.com/nodeobs/node-observability-operator/runner/internal/host"
	"github.com/nodeobs/node-observability-operator/runner/internal/podlogs"
	"github.com/nodeobs/node-observability-operator/runner/internal/stuck"
)

// logReads wait for the disk that the logs are on. Their key is the folder.
var logReads = stuck.Reads[string]{Patience: 2 * time.Second}

// logs reads the pods' logs until that hangs.
type logs struct {
	host host.Host
	// folder and growth belong to the read that is under way, which may have been given up on.
	folder string
	growth *podlogs.Growth

	written map[podlogs.Container]int64
	hung    bool
}

func newLogs(h host.Host) *logs { return &logs{host: h} }

// sample brings written up to date, and returns the pods' names.
func (l *logs) sample() map[string]podlogs.Pod {
	type seen struct {
		pods    map[string]podlogs.Pod
		written map[podlogs.Container]int64
	}
	if l.hung {
		return nil
	}
	result := stuck.One(&logReads, l.host.Root+podlogs.PodsFolder, func() seen {
		if l.growth == nil {
			l.folder = l.host.Resolve(podlogs.PodsFolder)
			l.growth = podlogs.NewGrowth(l.folder)
		}
		pods := podlogs.Pods(l.folder)
		l.growth.Sample(pods)
		return seen{pods, maps.Clone(l.growth.Written)}
	})
	if l.hung = !result.Done; result.Done {
		l.written = result.Value.written
	}
	return result.Value.pods
}

func (l *logs) containerNames() map[string]string {
	if l.hung {
		return nil
	}
	result := stuck.One(&logReads, l.host.Root+podlogs.ContainersFolder, func() map[string]string {
		return podlogs.ContainerNames(l.host.Resolve(podlogs.ContainersFolder))
	})
	l.hung = !result.Done
	return result.Value
}
