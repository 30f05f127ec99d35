package runner

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/prometheus/procfs"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// TestALargeFileIsUploadedInLittleMemory runs itself again, so that the peak is that of one runner.
func TestALargeFileIsUploadedInLittleMemory(t *testing.T) {
	const size, limit, variable = 256 << 20, 64 << 20, "LARGE_FILE_WORK"
	var work struct {
		Assignment        protocol.Assignment
		Host              Host
		Storage, Keys, CA string
	}
	if os.Getenv(variable) == "" {
		n := newBucketNode(t, v1alpha2.RunSpec{})
		n.assignment.Collection = (&v1alpha2.RunSpec{Duration: seconds(300), Scripts: []v1alpha2.ScriptName{"large"}}).Collection(v1alpha2.TypeCRIOKubelet)
		work.Assignment, work.Host = n.assignment, n.env.Host
		work.Storage, work.Keys, work.CA = n.env.StorageDir, n.env.BucketKeysDir, n.env.BucketCADir
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v")
		child.Env = append(os.Environ(), variable+"="+string(must(json.Marshal(work))))
		output, err := child.CombinedOutput()
		t.Logf("%s", output)
		n.Expect(err).NotTo(HaveOccurred())
		n.Expect(must(os.Stat(n.file(filepath.Join("scripts", "large", "large")))).Size()).To(BeEquivalentTo(size))
		n.Expect(n.store.Keys(n.assignment.Folder())).To(ContainElement(HaveSuffix("scripts/large/large")))
		return
	}

	g := NewWithT(t)
	g.Expect(json.Unmarshal([]byte(os.Getenv(variable)), &work)).To(Succeed())
	answer := Run(t.Context(), &work.Assignment, Environment{
		Host: work.Host, StorageDir: work.Storage, BucketKeysDir: work.Keys, BucketCADir: work.CA, Log: t.Output(),
		Scripts: func(v1alpha2.ScriptName) ([]byte, error) {
			return fmt.Appendf(nil, "#!/bin/sh\nhead -c %d /dev/zero >large\n", size), nil
		},
	})
	g.Expect(answer.Failures).To(BeEmpty())
	g.Expect(answer.Uploaded).To(BeTrue())
	peak := must(must(procfs.Self()).NewStatus()).VmHWM
	t.Logf("peak RSS: %d MiB", peak>>20)
	g.Expect(peak).To(BeNumerically("<", limit))
}
