package faults

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/e2e/cluster"
)

// The steps here are for the VM. Each refuses any other node, whose kernel is the machine's.

// inVM is the step that runs one script now, and another when the scene is undone. Both get args.
func (s *Scene) inVM(script, undo string, args ...string) step {
	return func(ctx context.Context) error {
		if !s.onVM() {
			return fmt.Errorf("%s shares the machine's kernel, so this fault can be staged only on the VM", s.Node())
		}
		return s.change(script, undo, args...)(ctx)
	}
}

// sysctl changes one of the kernel's settings until the scene is undone.
func (s *Scene) sysctl(name, value string) step {
	return s.inVM(`sysctl -n "$1" >"/run/$1.before"; sysctl -w "$1=$2"`, `sysctl -w "$1=$(cat "/run/$1.before")"`, name, value)
}

// runUnit starts the workload program with args as a systemd service, and returns when it has logged that it is ready.
func (s *Scene) runUnit(name, args string, properties ...string) step {
	return func(ctx context.Context) error {
		program, err := os.Open(s.workload)
		if err != nil {
			return err
		}
		defer program.Close()
		install := s.host.Command(ctx, "install", "/dev/stdin", "/usr/local/bin/"+name)
		install.Stdin = program
		if output, err := install.CombinedOutput(); err != nil {
			return fmt.Errorf("copying the workload to the VM: %w: %s", err, output)
		}
		const start = `name=$1 args=$2; shift 2; systemd-run --collect --unit="$name" -p StandardOutput="truncate:/run/$name.log" "$@" "/usr/local/bin/$name" $args`
		return inOrder(ctx, s.inVM(start, `systemctl stop "$1"`, append([]string{name, args}, properties...)...),
			s.untilTrue(name+" is ready", `grep -q ready "/run/$1.log"`, name))
	}
}

// limitUnit sets a property of one of the daemons' units until the scene is undone.
func (s *Scene) limitUnit(unit, property, limit, unlimited string) step {
	return func(ctx context.Context) error {
		s.onUndo(s.cluster.VM().AwaitReady)
		return s.inVM(`systemctl set-property --runtime "$1" "$2=$3"`, `systemctl set-property --runtime "$1" "$2=$4"`, unit, property, limit, unlimited)(ctx)
	}
}

// configureKubelet restarts the VM's kubelet with some more lines of configuration, and again without them when the scene is undone.
func (s *Scene) configureKubelet(lines string) step {
	return func(ctx context.Context) error {
		s.onUndo(s.AwaitRecovery)
		return s.inVM(`printf %s "$2" >"$1"; systemctl restart kubelet`, `rm "$1"; systemctl restart kubelet`,
			path.Join(cluster.VMKubeletSettings, "50-fault.conf"), "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"+lines+"\n")(ctx)
	}
}

// untilCondition waits until the Node has a condition.
func (s *Scene) untilCondition(kind corev1.NodeConditionType, status corev1.ConditionStatus) step {
	return until(fmt.Sprintf("%s has %s=%s", s.Node(), kind, status), func(ctx context.Context) error {
		var node corev1.Node
		if err := s.api.Get(ctx, client.ObjectKey{Name: s.Node()}, &node); err != nil {
			return err
		}
		for _, c := range node.Status.Conditions {
			if c.Type == kind && c.Status == status {
				return nil
			}
		}
		return errors.New("it has not")
	})
}

// rebootAfterwards is for a fault that leaves the daemons' files unusable until they have been checked.
func (s *Scene) rebootAfterwards(context.Context) error {
	s.onUndo(s.AwaitRecovery)
	s.onUndo(s.cluster.VM().Reboot)
	return nil
}

// outwaitAfterwards keeps the next scene from beginning while a message of the kernel's about this one is under a minute old.
func (s *Scene) outwaitAfterwards(message string) step {
	return s.inVM("", `while dmesg --since '1 minute ago' | grep -qF "$1"; do sleep 1; done`, message)
}

// AwaitRecovery waits until the VM takes pods, and those of the DaemonSets are ready again.
func (s *Scene) AwaitRecovery(ctx context.Context) error {
	return inOrder(ctx, s.cluster.VM().AwaitReady,
		s.untilCondition(corev1.NodeDiskPressure, corev1.ConditionFalse), s.untilCondition(corev1.NodePIDPressure, corev1.ConditionFalse),
		until("the DaemonSets' pods are ready", func(ctx context.Context) error {
			// A DaemonSet waits longer each time before it replaces a pod that was evicted.
			evicted := s.api.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(Namespace), client.MatchingFields{"status.phase": string(corev1.PodFailed)})
			var sets appsv1.DaemonSetList
			err := errors.Join(evicted, s.api.List(ctx, &sets))
			for _, set := range sets.Items {
				err = errors.Join(err, atLeast(len(s.cluster.Members()), int(set.Status.NumberReady)))
			}
			return err
		}))
}
