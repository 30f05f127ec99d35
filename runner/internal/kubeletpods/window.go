package kubeletpods

import (
	"bufio"
	"cmp"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
)

// Reading is what a kubelet said at one time. A part that it did not give is nil.
type Reading struct {
	Pods   []census.Workload
	Probes Probes
}

// Probes counts the runs of each probe since the kubelet began.
type Probes map[probeID]probeCounts

type probeID struct{ podUID, container, purpose string }

type probeCounts struct{ runs, failures int64 }

// ReadProbes parses the answer to /metrics/probes. Most of that is histograms, which are passed over unparsed.
func ReadProbes(r io.Reader) (Probes, error) {
	probes, lines := Probes{}, bufio.NewScanner(r)
	for lines.Scan() {
		sample, ok := strings.CutPrefix(lines.Text(), "prober_probe_total{")
		if !ok {
			continue
		}
		pairs, value, _ := strings.Cut(sample, "} ")
		labels := map[string]string{}
		for pair := range strings.SplitSeq(pairs, ",") { // The values are Kubernetes names, which have no comma or quote.
			name, quoted, _ := strings.Cut(pair, "=")
			labels[name] = strings.Trim(quoted, `"`)
		}
		count, err := strconv.ParseFloat(value, 64)
		if err != nil {
			return nil, err
		}
		id := probeID{labels["pod_uid"], labels["container"], labels["probe_type"]}
		counts := probes[id]
		if counts.runs += int64(count); labels["result"] != "successful" {
			counts.failures += int64(count)
		}
		probes[id] = counts
	}
	if err := lines.Err(); err != nil {
		return nil, err
	}
	return probes, nil
}

// Between returns the pods of both readings, with what changed. If only one has pods, nothing has changed.
func Between(first, last Reading) []census.Workload {
	if first.Pods == nil || last.Pods == nil {
		first.Pods = slices.Concat(first.Pods, last.Pods)
		last.Pods = first.Pods
	}
	earlier := map[string]*census.Workload{}
	for i := range first.Pods {
		earlier[first.Pods[i].UID] = &first.Pods[i]
	}
	pods := append([]census.Workload{}, last.Pods...)
	for i := range pods {
		p, was := &pods[i], earlier[pods[i].UID]
		p.New = was == nil
		delete(earlier, p.UID)
		for j := range p.Containers {
			c := &p.Containers[j]
			if c.Restarts.Growth = c.Restarts.Now; was != nil && j < len(was.Containers) {
				c.Restarts.Growth = max(0, c.Restarts.Now-was.Containers[j].Restarts.Now)
			}
			if first.Probes != nil {
				countProbes(p.UID, c, first.Probes, last.Probes)
			}
		}
	}
	for _, gone := range earlier {
		gone.Gone = true
		pods = append(pods, *gone)
	}
	slices.SortFunc(pods, func(a, b census.Workload) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.UID, b.UID))
	})
	return pods
}

func countProbes(podUID string, c *census.WorkloadContainer, first, last Probes) {
	for i := range c.Probes {
		id := probeID{podUID, c.Name, c.Probes[i].Purpose}
		was, now := first[id], last[id]
		if now.runs < was.runs { // The kubelet has restarted.
			was = probeCounts{}
		}
		c.Probes[i].Runs, c.Probes[i].Failures = now.runs-was.runs, max(0, now.failures-was.failures)
	}
}
