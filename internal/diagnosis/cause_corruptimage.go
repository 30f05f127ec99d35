package diagnosis

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
	"github.com/nodeobs/node-observability-operator/internal/shell"
	"github.com/nodeobs/node-observability-operator/internal/words"
)

// CorruptImage is an image of which the node has lost a part, most often in a crash.
const CorruptImage FindingKind = "CorruptImage"

var corruptImage = Rule{
	Name: CorruptImage, Family: Hang,
	Doc: "A container still waits to be created, and the kubelet has logged that a layer or a snapshot of its image is missing: " +
		"twice, 5 s or more apart, and last within a minute of the window. It comes last if it holds up only one workload.",
	Needs: []Need{
		needsCensus("the kubelet's log", func(c *analysis.Census) bool { return c.Logs != nil && c.Logs.Daemons[artifact.Kubelet] != nil }),
		needsWorkloads,
	},
	Explains: []FindingKind{RuntimeFailing, SlowPodStarts},
	Check:    OnNode(findCorruptImages),
}

// damage is what one image holds up.
type damage struct {
	image     string
	pods      []string
	workloads map[string]bool
	last      census.Line
}

func findCorruptImages(e *analysis.Examination) (result Result) {
	var images []*damage
	for _, pod := range oursLast(e.Census.AllPods) {
		for _, container := range pod.Containers() {
			last, is := keepsLackingLayers(e.Census, pod, container)
			if !is {
				continue
			}
			i := slices.IndexFunc(images, func(d *damage) bool { return d.image == container.Image })
			if i < 0 {
				i, images = len(images), append(images, &damage{image: container.Image, workloads: map[string]bool{}, last: last})
			}
			images[i].pods, images[i].workloads[pod.Workload()] = append(images[i].pods, pod.String()), true
		}
	}
	for _, d := range images {
		result.add(caused(blameNamed(v1alpha2.CulpritImage, d.image).causeThat(
			fmt.Sprintf("The node's copy of the image %s is not whole, so %s cannot start.", d.image, words.SomeOf(slices.Compact(d.pods))),
			"Remove it, with the images that share its layers, so that it is pulled again. If that does not help, replace the node. On the node: "+shell.Command("crictl", "rmi", d.image),
			quoteLine(e, artifact.Kubelet, d.last)).containedIf(len(d.workloads) == 1)))
	}
	return result
}

// keepsLackingLayers wants a second try to have failed, as the first can meet the removal of an unused image.
func keepsLackingLayers(c *analysis.Census, pod *analysis.Pod, container census.WorkloadContainer) (last census.Line, is bool) {
	const triesApart = 5 * time.Second
	if container.Waiting != "CreateContainerError" || pod.Spec.Gone {
		return last, false
	}
	ofPod, ofContainer := `pod="`+pod.String()+`"`, `for \"`+container.Name+`\" with CreateContainerError`
	var first time.Time
	for _, line := range logOf(c, artifact.Kubelet) {
		if strings.Contains(line.Text, ofPod) && strings.Contains(line.Text, ofContainer) && evidence.IsDamagedImage(line.Text) {
			if last = line; first.IsZero() {
				first = line.Time
			}
		}
	}
	return last, last.Time.Sub(first) >= triesApart && c.Workloads.From.Sub(last.Time) <= recentError
}
