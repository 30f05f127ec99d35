package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/nodeobs/node-observability-operator/e2e/cluster/internal/clamp"
	"github.com/nodeobs/node-observability-operator/e2e/cluster/internal/supervisor"
)

// The cluster's own processes are devcluster, started again as one of these
// stages. The stage is the program's name, argv[0], and so what ps shows.
const (
	hubStage      = "hub"
	nodeBootStage = "node-boot"
	nodeInitStage = "node-init"
	vmBootStage   = "vm-boot"
	runcStage     = "runc-clamped"
)

var stages = []string{hubStage, nodeBootStage, nodeInitStage, vmBootStage, runcStage}

// stage returns the command line that starts a stage.
func (l layout) stage(name string, args ...string) []string {
	return append([]string{l.stageLink(name), l.checkout}, args...)
}

func (l layout) stageLink(name string) string { return l.state("stages", name) }

// RunStage reports whether the cluster started this process as a part of
// itself, and if so plays that part. devcluster calls it before all else.
func RunStage(ctx context.Context) (isStage bool, err error) {
	switch name, args := filepath.Base(os.Args[0]), os.Args[1:]; name {
	case runcStage:
		return true, clamp.Exec(nodeBin+"/runc", args)
	case hubStage, nodeBootStage, nodeInitStage, vmBootStage:
		// These rearrange mounts and links, which is safe only in new namespaces.
		if os.Getpid() != 1 {
			return true, errors.New("only the cluster itself may start " + name)
		}
		return true, runInit(ctx, name, args)
	default:
		return false, nil
	}
}

func runInit(ctx context.Context, stage string, args []string) error {
	if stage == nodeInitStage {
		return supervisor.Serve(nodeSocket)
	}
	c, err := load(layout{checkout: args[0]})
	if err != nil {
		return err
	}
	switch stage {
	case hubStage:
		return c.runHub(ctx)
	case vmBootStage:
		return (&VM{c}).execWithTap(args[1:])
	}
	n := c.Node(args[1])
	if n == nil {
		return fmt.Errorf("there is no node %s", args[1])
	}
	return n.boot()
}

// installSelf gives the cluster its copy of this program, under each stage's name.
func installSelf(paths layout) error {
	self, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		return err
	}
	err = errors.Join(os.WriteFile(paths.executable(), self, 0o755), os.Mkdir(paths.state("stages"), 0o755))
	for _, name := range stages {
		err = errors.Join(err, os.Symlink(paths.executable(), paths.stageLink(name)))
	}
	return err
}
