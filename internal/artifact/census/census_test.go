package census

import (
	"bytes"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestAFileThatCannotBeTrustedIsRefused(t *testing.T) {
	for says, content := range map[string]string{
		"cut short":                `{"formatVersion": 1, "processes": [{"pid": 1}`,
		"damaged":                  `{"formatVersion": 1, "processes": 7}`,
		"census format 2":          `{"processes": {"another": "shape"}, "formatVersion": 2}`,
		"no formatVersion":         `{"processes": []}`,
		"limit of 32 MiB":          strings.Repeat(" ", MaxFileSize+1),
		"limit of 2500000 entries": `{"formatVersion": 1, "processes": [` + strings.Repeat("0,", maxFileEntries) + `0]}`,
	} {
		NewWithT(t).Expect(Read([]byte(content), new(Processes))).To(MatchError(ContainSubstring(says)))
	}
}

func TestAFieldOfALaterReleaseIsPassedOver(t *testing.T) {
	var file Processes
	g := NewWithT(t)
	g.Expect(Read([]byte(`{"formatVersion": 1, "later": true, "processes": [{"pid": 7, "later": {}}]}`), &file)).To(Succeed())
	g.Expect(file.Processes).To(Equal([]Process{{PID: 7}}))
}

func TestTheMostProcessesFitInAFile(t *testing.T) {
	noon := time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	file := Processes{Header: Between(noon, noon.Add(10*time.Second)), Processes: make([]Process, MaxProcesses)}
	for i := range file.Processes {
		file.Processes[i] = Process{
			PID: 4_000_000 + i, Parent: 4_000_000, Name: "fifteen-letters", State: "S", AgeSeconds: 8_640_000.1,
			PodUID: strings.Repeat("u", 36), ContainerID: strings.Repeat("c", 64), CPUSeconds: 10.01, ChildCPUSeconds: 10.01, IOBytes: 1 << 30,
			Memory: Level{Now: 1 << 33, Growth: -1 << 30}, Threads: Level{Now: 1000, Growth: 10}, Files: Level{Now: 1000, Growth: 10, Limit: 1 << 20},
		}
	}
	var written bytes.Buffer
	var read Processes
	g := NewWithT(t)
	g.Expect(Write(&written, &file)).To(Succeed())
	g.Expect(Read(written.Bytes(), &read)).To(Succeed())
	g.Expect(read.Header).To(Equal(Header{FormatVersion: Version, From: noon, To: noon.Add(10 * time.Second), Seconds: 10}))
	g.Expect(read.Processes[MaxProcesses-1]).To(Equal(file.Processes[MaxProcesses-1]))
}
