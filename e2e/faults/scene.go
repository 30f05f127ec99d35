package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/e2e/cluster"
)

const (
	// Namespace holds the faults' pods.
	Namespace = "shop"
	// workloadImage has the program e2e/faults/cmd/workload.
	workloadImage = "localhost/shop/app:1.0"
	// patience bounds every wait. It suits a VM that is emulated.
	patience = 4 * time.Minute
)

// Lab stages faults on a dev cluster.
type Lab struct {
	cluster *cluster.Cluster
	api     client.Client
	// workload is the path of the program, which the nodes see too.
	workload    string
	imageLoaded bool
}

// Open prepares a cluster. workload is the program e2e/faults/cmd/workload, built into the checkout.
func Open(ctx context.Context, c *cluster.Cluster, workload string) (*Lab, error) {
	api, err := client.New(c.RESTConfig(), client.Options{})
	if err != nil {
		return nil, err
	}
	// The API server refuses pods until their ServiceAccount exists, so do not wait for the controller to make it.
	for _, object := range []client.Object{
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: Namespace}},
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: "default"}},
	} {
		if err := api.Create(ctx, object); client.IgnoreAlreadyExists(err) != nil {
			return nil, err
		}
	}
	return &Lab{cluster: c, api: api, workload: workload}, nil
}

func (l *Lab) loadWorkloadImage(ctx context.Context) error {
	if l.imageLoaded {
		return nil
	}
	_, err := l.cluster.LoadImage(ctx, cluster.Image{Name: workloadImage, Programs: []string{l.workload}})
	l.imageLoaded = err == nil
	return err
}

// Scene is one node, and a record of what was done to it.
type Scene struct {
	*Lab
	host cluster.Member
	// node is the same as host, or nil on the VM.
	node *cluster.Node
	undo []step
}

type step func(context.Context) error

// On returns an empty scene on a node, which must exist.
func (l *Lab) On(node string) *Scene {
	return &Scene{Lab: l, host: l.cluster.Member(node), node: l.cluster.Node(node)}
}

// Node returns the name of the scene's node.
func (s *Scene) Node() string { return s.host.Name() }

func (s *Scene) onVM() bool { return s.node == nil }

// Undo takes back all that was staged, the last thing first. It goes on after an error, and after ctx has ended.
func (s *Scene) Undo(ctx context.Context) (err error) {
	for _, undo := range slices.Backward(s.undo) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
		err = errors.Join(err, undo(ctx))
		cancel()
	}
	s.undo = nil
	return err
}

func (s *Scene) onUndo(undo step) { s.undo = append(s.undo, undo) }

// keepDoing repeats a step in the background until the scene is undone. Undo reports its first error.
func (s *Scene) keepDoing(ctx context.Context, pause time.Duration, do step) {
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	var first error
	running.Go(func() {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			if err := do(ctx); first == nil && ctx.Err() == nil {
				first = err
			}
		}, pause)
	})
	s.onUndo(func(context.Context) error {
		stop()
		running.Wait()
		return first
	})
}

// inOrder takes steps until one fails.
func inOrder(ctx context.Context, steps ...step) error {
	for _, do := range steps {
		if err := do(ctx); err != nil {
			return err
		}
	}
	return nil
}

// until is the step that waits for a check to pass.
func until(what string, check step) step {
	return func(ctx context.Context) error {
		var reason error
		err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
			err := check(ctx)
			if ctx.Err() == nil {
				reason = err
			}
			return err == nil, nil
		})
		if err != nil {
			return fmt.Errorf("waiting until %s: %w", what, errors.Join(err, reason))
		}
		return nil
	}
}

func atLeast(want, got int) error {
	if got < want {
		return fmt.Errorf("so far %d of %d", got, want)
	}
	return nil
}
