package diagnosis

import (
	"fmt"
	"testing"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
)

func TestCorruptImages(t *testing.T) {
	const (
		lostSnapshot = `failed to create containerd container: failed to create snapshot: missing parent \\\"k8s.io/9/sha256:e171\\\" bucket: not found`
		lostBlob     = `failed to create containerd container: error unpacking image: failed to get reader from content store: content digest sha256:9018: not found`
	)
	fails := func(pod, waiting, text string, secondsAgo ...int) func(*scene) {
		return func(s *scene) {
			s.pod(pod, func(_ *census.Pod, spec *census.Workload) {
				spec.Containers[0].Running, spec.Containers[0].Waiting = waiting == "", waiting
			})
			if s.logs.Daemons == nil {
				s.logs.Daemons = map[artifact.Daemon]*census.Log{artifact.Kubelet: {}}
			}
			log := s.logs.Daemons[artifact.Kubelet]
			for _, ago := range secondsAgo {
				log.Lines = append(log.Lines, census.Line{Time: sceneEnd.Add(-time.Duration(ago) * time.Second),
					Text: fmt.Sprintf(`"Error syncing pod, skipping" err="failed to \"StartContainer\" for \"app\" with CreateContainerError: \"%s\"" pod="shop/%s"`, text, pod)})
			}
		}
	}
	const waits, want = "CreateContainerError", "CorruptImage Image app:1"
	runScenes(t, []sceneTest{
		{"containerd has lost a snapshot", fails("cart", waits, lostSnapshot, 20, 5), want, "shop/cart cannot start"},
		{"CRI-O has lost a layer", fails("cart", waits, "creating container storage: layer not known", 20, 5), want, ""},
		{"or a link to one", fails("cart", waits, "failed to mount container a(b): readlink /var/lib/containers/storage/overlay/l: invalid argument", 20, 5), want, ""},
		{"every container fails for it", together(fails("cart", waits, lostBlob, 20, 5), fails("pay", waits, lostBlob, 20, 5), func(s *scene) { s.calls("create_container", 2, 2) }),
			want, "shop/cart, shop/pay"},
		{"one try", fails("cart", waits, lostSnapshot, 5, 5), "", ""},
		{"it has started since", fails("cart", "", lostSnapshot, 40, 25), "", ""},
		{"it now fails for another reason", fails("cart", waits, lostSnapshot, 320, 305), "", ""},
		{"the image lacks its user", fails("cart", waits, "failed to create containerd container: mount callback failed on /tmp/a: no users found", 20, 5), "", ""},
	})
}

func TestProbesThatFailTogether(t *testing.T) {
	for name, test := range map[string]struct {
		failing, passing []string
		age              time.Duration
		want             int
	}{
		"most workloads":      {[]string{"a", "b", "c"}, []string{"d"}, time.Hour, 1},
		"a few of many":       {[]string{"a", "b", "c"}, []string{"d", "e", "f", "g"}, time.Hour, 0},
		"one workload's pods": {[]string{"a-1", "a-2", "a-3"}, nil, time.Hour, 0},
		"pods that are new":   {[]string{"a", "b", "c"}, nil, time.Minute, 0},
	} {
		s := healthyScene()
		for failures, pods := range [][]string{test.passing, test.failing} {
			for _, pod := range pods {
				s.pod(pod, func(_ *census.Pod, spec *census.Workload) {
					spec.Arrived = sceneEnd.Add(-test.age)
					spec.Containers[0].Probes = []census.Probe{{Purpose: "Readiness", Type: census.HTTPProbe, PeriodSeconds: 10, Runs: 1, Failures: int64(failures)}}
				})
			}
		}
		if findings := diagnoseScenes(t, s).Findings; len(findings) != test.want || test.want > 0 && findings[0].Kind != ProbesFailing {
			t.Errorf("%s: the findings are %+v", name, findings)
		}
	}
}
