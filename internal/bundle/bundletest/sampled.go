package bundletest

import (
	"slices"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// SampledCPU is [CPU] for a profile that was made from the kernel's samples.
func SampledCPU(seconds int, cores Values) []byte {
	p := sampled(seconds, cores)
	p.Comments = []string{artifact.SampledComment}
	return Encode(p)
}

// NodeCPU is [SampledCPU] for a whole node. Each stack begins with PROCESS or PROCESS@NAMESPACE:POD. A function is the kernel's
// if it has "k:" in front. lacks are its comments.
func NodeCPU(seconds int, cores Values, lacks ...string) []byte {
	p := sampled(seconds, cores)
	p.Comments = append([]string{artifact.LostRecordsComment + "0"}, lacks...)
	for _, sample := range p.Sample {
		last := len(sample.Location) - 1
		process, pod, inPod := strings.Cut(sample.Location[last].Line[0].Function.Name, "@")
		sample.Location, sample.Label = sample.Location[:last], map[string][]string{artifact.ProcessLabel: {process}}
		if namespace, name, _ := strings.Cut(pod, ":"); inPod {
			sample.Label[artifact.NamespaceLabel], sample.Label[artifact.PodLabel] = []string{namespace}, []string{name}
		} else if slices.Contains([]artifact.Daemon{artifact.Kubelet, artifact.Containerd, artifact.CRIO}, artifact.Daemon(process)) {
			sample.Label[artifact.DaemonLabel] = []string{process}
		}
	}
	return Encode(p)
}

func sampled(seconds int, cores Values) *profile.Profile {
	p := newProfile("cpu", "nanoseconds", 10_000_000, cores, float64(seconds)*1e9)
	p.DurationNanos, p.Mapping = int64(seconds)*1e9, []*profile.Mapping{{ID: 1, File: artifact.KernelMapping}}
	for _, location := range p.Location {
		if name, inKernel := strings.CutPrefix(location.Line[0].Function.Name, "k:"); inKernel {
			location.Line[0].Function.Name, location.Mapping = name, p.Mapping[0]
		}
	}
	return p
}
