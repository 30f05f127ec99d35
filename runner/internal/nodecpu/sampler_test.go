//go:build linux

package nodecpu

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"
	. "github.com/onsi/gomega"
	"golang.org/x/sys/unix"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/nodetest"
)

// perfEvents counts those that this process has open.
func perfEvents() (count int) {
	for _, fd := range nodetest.Must(filepath.Glob("/proc/self/fd/*")) {
		if target, _ := os.Readlink(fd); strings.Contains(target, "perf_event") { // It may have been closed.
			count++
		}
	}
	return count
}

func TestOneSamplerServesTheNodeAndADaemonThatComesLater(t *testing.T) {
	n := isolatedNode(t)
	if n == nil {
		return
	}
	s := &Sampler{Node: thisNode, Daemons: []Daemon{asDaemon(artifact.CRIO, n.start("", install("/srv/crio")))}, WholeNode: true}
	endless := func(daemon artifact.Daemon) Request {
		request := Request{Daemon: daemon, Overtime: time.Minute}
		for range 1000 {
			request.Slices = append(request.Slices, 100*time.Millisecond)
		}
		return request
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var node, own Profile
	ownErr := make(chan error, 1)
	events := 0
	err := s.Take(ctx, endless(""), func(p Profile) error {
		if node = p; events == 0 {
			events = perfEvents()
			go func() {
				ownErr <- s.Take(ctx, endless(artifact.CRIO), func(p Profile) error {
					if own = p; ctx.Err() == nil && samples(nodetest.Must(profile.ParseData(p.Packed)).Sample).count() >= 20 {
						defer stop()
						n.Expect(perfEvents()).To(Equal(events))
					}
					return nil
				})
			}()
		}
		return nil
	})

	n.Expect([]error{err, <-ownErr}).To(HaveEach(MatchError(context.Canceled)))
	n.Expect(own.Window.From).To(BeTemporally(">", node.Window.From))
	p := nodetest.Must(profile.ParseData(own.Packed))
	n.Expect(p.Comments[0]).To(Equal(artifact.SampledComment))
	n.Expect(samples(p.Sample).share("main.main")).To(BeNumerically(">", 0.8))
	n.Expect(samples(p.Sample).share("runtime.goexit")).To(BeZero())
	n.Expect(p.Sample).To(HaveEach(HaveField("Label", BeEmpty())))
	n.Expect(p.Mapping).NotTo(ContainElement(HaveField("File", artifact.KernelMapping)))
	n.Eventually(perfEvents, time.Minute).Should(BeZero())
}

func TestTimersAreSlackOnlyWhileSampling(t *testing.T) {
	n := isolatedNode(t)
	if n == nil {
		return
	}
	slack := func() (time.Duration, error) {
		return time.ParseDuration(strings.TrimSpace(string(nodetest.Must(os.ReadFile("/proc/self/timerslack_ns")))) + "ns")
	}
	s := &Sampler{Node: thisNode, WholeNode: true}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	err := s.Take(ctx, Request{Slices: []time.Duration{time.Millisecond, time.Hour}, Overtime: time.Minute}, func(Profile) error {
		if ctx.Err() == nil {
			n.Expect(slack()).To(Equal(time.Millisecond))
		}
		stop()
		return nil
	})

	n.Expect(err).To(MatchError(context.Canceled))
	n.Eventually(slack, time.Minute).Should(Equal(50 * time.Microsecond))
}

func TestADaemonInAPodGetsNoProfile(t *testing.T) {
	n := isolatedNode(t)
	if n == nil {
		return
	}
	pod, pid := nodetest.NewPod("shop", "cart"), n.start("", install("/srv/crio"))
	n.join(pid, n.cgroups.ContainerGroup(pod, pod.ContainerID))
	s := &Sampler{Node: thisNode, Daemons: []Daemon{asDaemon(artifact.CRIO, pid)}}
	err := s.Take(t.Context(), Request{Daemon: artifact.CRIO, Slices: []time.Duration{time.Hour}, Overtime: time.Minute}, func(Profile) error { return errors.New("saved") })
	n.Expect(err).To(And(BeAssignableToTypeOf(StartError{}), MatchError(ContainSubstring("no process outside the pods"))))
}

func TestTakeReturnsThoughTheSamplerHangs(t *testing.T) {
	n := isolatedNode(t)
	if n == nil {
		return
	}
	nodetest.Mount("tmpfs", "/sys/devices/system/cpu", "")
	n.Expect(unix.Mkfifo("/sys/devices/system/cpu/present", 0o600)).To(Succeed())
	s := &Sampler{Node: thisNode, WholeNode: true}
	save := func(Profile) error { return errors.New("saved") }

	err := s.Take(t.Context(), Request{Slices: []time.Duration{time.Millisecond}, Overtime: time.Millisecond}, save)
	n.Expect(err).To(MatchError(ContainSubstring("had not ended")))

	ctx, stop := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer stop()
	n.Expect(s.Take(ctx, Request{Slices: []time.Duration{time.Hour}, Overtime: time.Millisecond}, save)).To(MatchError(context.DeadlineExceeded))
}
