package kubeletpods

import (
	"encoding/json"
	"io"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
)

// summary has the fields of the kubelet's /stats/summary that it evicts pods by, but for memory.
type summary struct {
	Node struct {
		Fs      *fileSystemStats
		Runtime struct{ ImageFs *fileSystemStats }
		Rlimit  struct{ MaxPID, CurProc int64 }
	}
	Pods []struct {
		PodRef    struct{ UID string }
		Storage   fileSystemStats `json:"ephemeral-storage"`
		Processes struct {
			Count int64 `json:"process_count"`
		} `json:"process_stats"`
	}
}

type fileSystemStats struct {
	CapacityBytes, AvailableBytes, UsedBytes int64
	Inodes, InodesFree, InodesUsed           int64
}

// ReadStats decodes the answer to /stats/summary.
func ReadStats(r io.Reader) (*census.KubeletStats, error) {
	var s summary
	if err := json.NewDecoder(r).Decode(&s); err != nil {
		return nil, err
	}
	stats := &census.KubeletStats{
		NodeFS: s.Node.Fs.fullness(), ImageFS: s.Node.Runtime.ImageFs.fullness(),
		Tasks: census.Level{Now: s.Node.Rlimit.CurProc, Limit: s.Node.Rlimit.MaxPID},
	}
	for _, p := range s.Pods {
		stats.Pods = append(stats.Pods, census.PodStats{UID: p.PodRef.UID, Bytes: p.Storage.UsedBytes, Inodes: p.Storage.InodesUsed, Processes: p.Processes.Count})
	}
	return stats, nil
}

// fullness counts all that is not available as used, as the kubelet does. An image file system's own usedBytes is only the images'.
func (f *fileSystemStats) fullness() census.Space {
	if f == nil {
		return census.Space{}
	}
	return census.Space{
		Bytes:  census.Level{Now: f.CapacityBytes - f.AvailableBytes, Limit: f.CapacityBytes},
		Inodes: census.Level{Now: f.Inodes - f.InodesFree, Limit: f.Inodes},
	}
}
