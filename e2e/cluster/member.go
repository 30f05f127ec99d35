package cluster

import (
	"context"
	"errors"
	"os"
	"os/exec"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Member is what a [Node] and the [VM] have in common.
type Member interface {
	Name() string
	Runtime() Runtime
	Command(ctx context.Context, name string, args ...string) *exec.Cmd
	Enter(ctx context.Context, name string, args ...string) (exitCode int, err error)
	AskKubelet(ctx context.Context, path string) ([]byte, error)

	importImage(ctx context.Context, name, archive string) error
}

// Members returns the nodes, and then the VM if there is one.
func (c *Cluster) Members() (members []Member) {
	for _, n := range c.Nodes() {
		members = append(members, n)
	}
	if vm := c.VM(); vm != nil {
		members = append(members, vm)
	}
	return members
}

// Member returns the member of that name, or nil if there is none.
func (c *Cluster) Member(name string) Member {
	for _, member := range c.Members() {
		if member.Name() == name {
			return member
		}
	}
	return nil
}

// removeMember ends a member's processes, which have id as their cgroup and as their name in the hub. It then deletes its Node and its files.
func (c *Cluster) removeMember(ctx context.Context, name, id, dir string) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := errors.Join(c.state.Cgroup.Child(id).Destroy(ctx), c.hub().Stop(ctx, id, 0)); err != nil {
		return err
	}
	if err := c.client.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	return os.RemoveAll(dir)
}
