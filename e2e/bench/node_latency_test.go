//go:build bench

package bench_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/pprof/profile"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// relistPeriod is how often a kubelet looks for containers that have ended.
const relistPeriod = time.Second

// awaitPhase waits until every Job is over, so that its tear-down is in nobody else's time,
// and then for a part of the relistPeriod. Without that, each round would begin in step
// with the relist that ended the last, and all would be lucky or all unlucky.
func (c *realCluster) awaitPhase(ctx context.Context, round, rounds int) {
	GinkgoHelper()
	c.awaitQuiet(ctx)
	time.Sleep(relistPeriod * time.Duration(round) / time.Duration(rounds))
}

// span is from an object's creation until a watch showed its end.
type span struct{ created, ended time.Time }

func (s span) length() time.Duration { return s.ended.Sub(s.created) }

// A lap is where the time beyond a profile's duration went.
type lap struct {
	// toStart ends when the runner begins, and toProfile when a daemon begins its CPU profile.
	toStart, toProfile time.Duration
	// toFiles ends when the last CPU profile is saved, and toManifest when the manifest is.
	toFiles, toManifest time.Duration
	// toEnd ends when a watch shows the result.
	toEnd time.Duration
}

func (l lap) total() time.Duration {
	return l.toStart + l.toProfile + l.toFiles + l.toManifest + l.toEnd
}

// cpuProfile is when a daemon began a profile, by its own account, and when the file was written.
type cpuProfile struct{ began, saved time.Time }

func readCPUProfile(file string) cpuProfile {
	GinkgoHelper()
	data, err := os.ReadFile(file)
	Expect(err).NotTo(HaveOccurred())
	p, err := profile.ParseData(data)
	Expect(err).NotTo(HaveOccurred())
	return cpuProfile{began: time.Unix(0, p.TimeNanos), saved: modified(file)}
}

func modified(file string) time.Time {
	GinkgoHelper()
	info, err := os.Stat(file)
	Expect(err).NotTo(HaveOccurred())
	return info.ModTime()
}

// folderOf returns where a node's files of a Run are on this machine.
func (c *realCluster) folderOf(run *v1alpha2.NodeObservabilityRun, node string) string {
	return c.Node(node).Path(filepath.Join(run.Status.Plan.Storage.HostPath.Path, artifact.NodeFolder(run.Status.Plan.Folder, node)))
}

// cpuTimes returns when each of a node's two daemons began its CPU profile, and when each was saved.
func (c *realCluster) cpuTimes(run *v1alpha2.NodeObservabilityRun, node string) (began, saved []time.Time) {
	GinkgoHelper()
	files, err := filepath.Glob(filepath.Join(c.folderOf(run, node), "*-cpu.pprof"))
	Expect(files, err).To(HaveLen(2))
	for _, p := range column(files, readCPUProfile) {
		began, saved = append(began, p.began), append(saved, p.saved)
	}
	return began, saved
}

func (c *realCluster) lapOf(run *v1alpha2.NodeObservabilityRun, node string, whole span) lap {
	GinkgoHelper()
	file, err := os.Open(filepath.Join(c.folderOf(run, node), artifact.ManifestFile))
	Expect(err).NotTo(HaveOccurred())
	defer file.Close()
	manifest, err := artifact.ReadManifest(file)
	Expect(err).NotTo(HaveOccurred())
	began, saved := c.cpuTimes(run, node)
	first, last, sealed := earliest(began), latest(saved), modified(file.Name())
	return lap{
		toStart: manifest.Started.Sub(whole.created), toProfile: first.Sub(manifest.Started),
		toFiles: last.Sub(first) - run.Spec.Duration.Duration, toManifest: sealed.Sub(last), toEnd: whole.ended.Sub(sealed),
	}
}

// bareLap runs a bare Job with the pod and the assignment of a Run's.
func (c *realCluster) bareLap(ctx context.Context, pod corev1.PodSpec, a *protocol.Assignment) lap {
	GinkgoHelper()
	duration := a.Collection.Duration.Duration
	_, whole := c.runByHand(ctx, pod, "bare", a.Node.Name, a.Node.KubeletAddress, fmt.Sprint(duration.Seconds()))
	p := readCPUProfile(c.Node(a.Node.Name).Path(filepath.Join(a.Storage.HostPath.Path, "bare.pprof")))
	return lap{toStart: p.began.Sub(whole.created), toFiles: p.saved.Sub(p.began) - duration, toEnd: whole.ended.Sub(p.saved)}
}

// recordLaps gives the median of each stage, which shows where a miss comes from.
func recordLaps(what string, laps []lap) {
	var stages []string
	stage := func(name string, of func(lap) time.Duration) {
		stages = append(stages, fmt.Sprint(median(column(laps, of)).Milliseconds(), " ", name))
	}
	stage("to start", func(l lap) time.Duration { return l.toStart })
	stage("to the profile", func(l lap) time.Duration { return l.toProfile })
	stage("to its file", func(l lap) time.Duration { return l.toFiles })
	stage("to the manifest", func(l lap) time.Duration { return l.toManifest })
	stage("to the end", func(l lap) time.Duration { return l.toEnd })
	record(figure{What: what, Value: median(column(laps, lap.total)).Seconds() * 1000, Unit: "ms", Detail: strings.Join(stages, ", ")})
}

func earliest(times []time.Time) time.Time { return slices.MinFunc(times, time.Time.Compare) }

func latest(times []time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

func spread(times []time.Time) time.Duration { return latest(times).Sub(earliest(times)) }
