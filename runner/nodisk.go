package runner

import (
	"context"
	"log/slog"
	"os"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// DefaultMemoryDir is a file system in memory that every Linux host and every pod has.
const DefaultMemoryDir = "/dev/shm"

// maxInMemory bounds a census in Environment.MemoryDir, which counts against the pod's memory.
const maxInMemory = 16 << 20

// causesWithoutDisk is for a node whose host directory takes no folder at all. A full or
// read-only disk is itself a cause to name, so for work that names the profile Census it takes
// that alone, into memory, and keeps only the causes.
func causesWithoutDisk(ctx context.Context, a *protocol.Assignment, env Environment) []v1alpha2.Cause {
	// A relay's disk is not that of the node.
	if !a.Collection.NamesCensus() || a.Relay != nil || a.UploadOnly || env.MemoryDir == "" {
		return nil
	}
	log := slog.New(slog.NewTextHandler(env.Log, nil))
	dir, err := os.MkdirTemp(env.MemoryDir, "nodeobs")
	if err != nil {
		log.Warn("Cannot take a census in memory either", "error", err)
		return nil
	}
	defer os.RemoveAll(dir)
	log.Warn("The host directory takes no files, so only a census is taken, in memory, and only its causes are kept")

	census := *a
	census.Collection.Profiles, census.Collection.Scripts = []v1alpha2.Profile{v1alpha2.ProfileCensus}, nil
	census.Collection.NodeCPUImplied = false
	census.Storage = v1alpha2.Storage{HostPath: a.Storage.HostPath}
	census.Storage.HostPath.MaxSize = resource.NewQuantity(maxInMemory, resource.BinarySI)
	env.StorageDir, env.MemoryDir = dir, ""
	return Run(ctx, &census, env).Causes
}
