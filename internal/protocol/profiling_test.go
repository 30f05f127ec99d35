package protocol

import (
	"os"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

func profilingOff(daemon artifact.Daemon, setup artifact.Setup) Fault {
	return Fault{Reason: v1alpha2.ReasonProfilingDisabled, Daemon: daemon, Detail: "it has no debug socket", Items: []string{"CPU", "Goroutine", "Heap"}, Setup: &setup}
}

func TestTheDocsHaveTheSettingsThatMessagesGive(t *testing.T) {
	g := NewWithT(t)
	page, err := os.ReadFile("../../docs/reference/nodeobservability.md")
	g.Expect(err).NotTo(HaveOccurred())
	setting := regexp.MustCompile(`\[debug\]|\[plugins\.".*?"\]|address = ".*?"|{{.*?}}|[A-Z_]+=true|spec\.[a-z.]+|CRI\w+Config|[\w-]+\.(part|yaml)|no setting`)
	for row, fault := range map[string]Fault{
		"containerd":                profilingOff(artifact.Containerd, artifact.Setup{Version: 3}),
		"containerd, `version = 4`": profilingOff(artifact.Containerd, artifact.Setup{Version: 4}),
		"k3s, RKE2":                 profilingOff(artifact.Containerd, artifact.Setup{Platform: artifact.PlatformK3s}),
		"k0s":                       profilingOff(artifact.Containerd, artifact.Setup{Platform: artifact.PlatformK0s}),
		"MicroK8s":                  profilingOff(artifact.Containerd, artifact.Setup{Platform: artifact.PlatformMicroK8s}),
		"EKS on AL2023":             profilingOff(artifact.Containerd, artifact.Setup{Platform: artifact.PlatformEKS}),
		"Talos":                     profilingOff(artifact.Containerd, artifact.Setup{Platform: artifact.PlatformTalos}),
		"Bottlerocket":              profilingOff(artifact.Containerd, artifact.Setup{Platform: artifact.PlatformBottlerocket}),
		"CRI-O":                     profilingOff(artifact.CRIO, artifact.Setup{Unit: "crio.service"}),
		"OpenShift":                 profilingOff(artifact.CRIO, artifact.Setup{Platform: artifact.PlatformOpenShift}),
	} {
		_, line, _ := strings.Cut(string(page), "\n| "+row+" |")
		line, _, _ = strings.Cut(line, "\n")
		settings := setting.FindAllString(fault.Explain("n"), -1)
		g.Expect(settings).NotTo(BeEmpty(), row)
		for _, text := range settings {
			g.Expect(line).To(ContainSubstring(text), row)
		}
	}
}

// A longer message would lose its middle.
func TestTheLongestAdviceFitsInAnEvent(t *testing.T) {
	for _, change := range []artifact.Change{artifact.CreateFile, artifact.AddTable, artifact.EditTable, ""} {
		for platform, file := range map[artifact.Platform]string{
			artifact.PlatformEKS: "/etc/containerd/config.toml", artifact.PlatformK3s: "/var/lib/rancher/rke2/agent/etc/containerd/config-v3.toml.tmpl",
		} {
			fault := profilingOff(artifact.Containerd, artifact.Setup{Platform: platform, File: file, Version: 4, Change: change, Unit: "rke2-server.service"})
			NewWithT(t).Expect(len(fault.Explain(strings.Repeat("n", 63)))).To(BeNumerically("<=", 1024))
		}
	}
}

func TestASetupIsInTheAnswerWholeOrNotAtAll(t *testing.T) {
	g := NewWithT(t)
	sent := func(setup artifact.Setup) Fault {
		answer, err := DecodeAnswer(string(Answer{Failures: []Fault{profilingOff(artifact.Containerd, setup)}}.Encode()))
		g.Expect(err).NotTo(HaveOccurred())
		return answer.Failures[0]
	}
	usual := artifact.Setup{File: "/etc/containerd/config.toml", Version: 4, Change: artifact.AddTable, Unit: "containerd.service"}
	g.Expect(sent(usual).Setup).To(Equal(&usual))
	g.Expect(sent(artifact.Setup{File: strings.Repeat("/long", 1000)}).Explain("n")).To(HaveSuffix(`see "Turning profiling on" in the NodeObservability's reference.`))
}
