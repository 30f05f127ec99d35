package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/nodeobs/node-observability-operator/e2e/cluster/internal/cgroup"
	"github.com/nodeobs/node-observability-operator/e2e/cluster/internal/flock"
	"github.com/nodeobs/node-observability-operator/e2e/cluster/internal/tools"
)

// stableNode hosts MinIO and the manager. Tests leave it in good health.
const stableNode = "node-1"

func initialNodes(programs tools.Programs) []NodeSpec {
	second := Containerd
	if programs["crio"] != "" {
		second = CRIO
	}
	return []NodeSpec{
		{Name: stableNode},
		{Name: "node-2", Runtime: second},
		{Name: "node-3", K3sPaths: true},
	}
}

// Up starts the checkout's cluster, which outlives the caller. A cluster that
// is running is kept, and one that has lost a part is replaced.
//
// The cluster's own processes are copies of the calling program, so only
// devcluster may call Up.
func Up(ctx context.Context, checkoutRoot string) (*Cluster, error) {
	paths, err := layoutForRoot(checkoutRoot)
	if err != nil {
		return nil, err
	}
	unlock, err := flock.Dir(ctx, paths.checkout)
	if err != nil {
		return nil, err
	}
	defer unlock()

	if c, err := Open(checkoutRoot); err == nil {
		if err = c.checkWhole(ctx); err == nil {
			slog.Info("The cluster is already running")
			return c, nil
		}
		slog.Info("Replacing a damaged cluster", "reason", err)
	}
	if err := remove(ctx, paths); err != nil {
		return nil, err
	}
	c, err := create(ctx, paths)
	if err != nil {
		// The state stays, for the sake of its logs.
		return nil, errors.Join(err, halt(context.WithoutCancel(ctx), paths))
	}
	return c, nil
}

// Down removes the checkout's cluster and its state, or what a crash left of them.
func Down(ctx context.Context, checkoutRoot string) error {
	paths, err := layoutForRoot(checkoutRoot)
	if err != nil {
		return err
	}
	unlock, err := flock.Dir(ctx, paths.checkout)
	if err != nil {
		return err
	}
	defer unlock()
	return remove(ctx, paths)
}

func remove(ctx context.Context, paths layout) error {
	if err := halt(ctx, paths); err != nil {
		return err
	}
	return os.RemoveAll(paths.state())
}

func halt(ctx context.Context, paths layout) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return cgroup.DestroyNamed(ctx, paths.cgroupName())
}

func (c *Cluster) checkWhole(ctx context.Context) error {
	if _, err := os.Stat(c.paths.readyFile()); err != nil {
		return errors.New("it did not finish starting")
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	running, err := c.hub().Running(ctx)
	if err != nil {
		return err
	}
	for _, name := range controlPlane {
		if !slices.Contains(running, name) {
			return fmt.Errorf("%s is not running", name)
		}
	}
	for _, spec := range initialNodes(c.state.Programs) {
		if c.Node(spec.Name) == nil {
			return fmt.Errorf("%s was removed", spec.Name)
		}
	}
	for _, n := range c.Nodes() {
		running, err := n.supervisor().Running(ctx)
		if err != nil || !slices.Contains(running, kubelet) || !slices.Contains(running, n.runtimeProgram()) {
			return fmt.Errorf("the kubelet or the runtime of %s is not running", n.Name())
		}
	}
	return nil
}

func create(ctx context.Context, paths layout) (*Cluster, error) {
	doors, err := openDoors()
	if err != nil {
		return nil, err
	}
	defer doors.close()
	c, err := prepare(ctx, paths, doors)
	if err != nil {
		return nil, err
	}
	if err := c.startHub(ctx, doors); err != nil {
		return nil, err
	}

	slog.Info("Starting the control plane")
	if err := c.startControlPlane(ctx); err != nil {
		return nil, err
	}
	slog.Info("Starting the nodes")
	for _, img := range []Image{pauseImage, {Name: BusyboxImage}} {
		if _, err := c.LoadImage(ctx, img); err != nil {
			return nil, err
		}
	}
	group, groupCtx := errgroup.WithContext(ctx)
	for _, spec := range initialNodes(c.state.Programs) {
		n, err := c.claimNode(spec)
		if err != nil {
			return nil, err
		}
		group.Go(func() error { return n.start(groupCtx) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	slog.Info("Starting MinIO")
	if err := c.startObjectStore(ctx); err != nil {
		return nil, err
	}
	return c, writeFile(paths.readyFile(), nil)
}

// prepare writes all the state that the cluster's processes read.
func prepare(ctx context.Context, paths layout, doors doors) (*Cluster, error) {
	parent, err := cgroup.Parent()
	if err != nil {
		return nil, err
	}
	programs, err := fetchPrograms(ctx, paths)
	if err != nil {
		return nil, err
	}
	// Nodes hold pods' secrets and setuid files, which other users must not reach.
	if err := errors.Join(os.MkdirAll(paths.logs(), 0o755), os.Mkdir(paths.nodes(), 0o700)); err != nil {
		return nil, err
	}
	if err := installSelf(paths); err != nil {
		return nil, err
	}
	if err := createCredentials(paths, "https://"+doors.apiServer.Addr().String()); err != nil {
		return nil, err
	}
	err = writeJSON(paths.stateFile(), state{
		Programs: programs,
		Cgroup:   parent.Child(paths.cgroupName()),
		ObjectStore: ObjectStore{
			Endpoint:         objectStoreEndpoint,
			LoopbackEndpoint: "http://" + doors.objectStore.Addr().String(),
			Bucket:           "profiles",
			AccessKey:        rand.Text()[:20],
			SecretKey:        rand.Text(),
		},
	})
	if err != nil {
		return nil, err
	}
	return load(paths)
}
