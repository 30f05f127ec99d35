package cluster

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	. "github.com/onsi/gomega"
)

func TestOperatorImageHasTheTools(t *testing.T) {
	if _, err := exec.LookPath("apt-get"); err != nil || os.Geteuid() != 0 {
		t.Skip("It takes apt to build the image, and root to enter it.")
	}
	g := NewWithT(t)
	paths, err := newLayout("../..")
	g.Expect(err).NotTo(HaveOccurred())
	c := &Cluster{paths: paths}
	img, err := operatorImage(paths.checkout, OperatorImage)
	g.Expect(err).NotTo(HaveOccurred())
	img.Programs = nil
	archive, _, err := c.buildImage(t.Context(), img)
	g.Expect(err).NotTo(HaveOccurred())
	t.Logf("The packages take %d MiB.", len(archive)>>20)

	file, root := filepath.Join(t.TempDir(), "image.tar"), t.TempDir()
	g.Expect(os.WriteFile(file, archive, 0o600)).To(Succeed())
	loaded, err := tarball.ImageFromPath(file, nil)
	g.Expect(err).NotTo(HaveOccurred())
	unpack := exec.Command("tar", "--extract", "--directory", root)
	unpack.Stdin = mutate.Extract(loaded)
	g.Expect(run(unpack)).To(Succeed())

	shell := exec.Command("/bin/sh", "-ec", `
		for tool in bash ls cat grep head sed find tar gzip nsenter free sysctl conntrack; do $tool --version; done
		for tool in pidstat sar ip tc ss nstat; do $tool -V; done
		test -x /usr/lib/sysstat/sadc -o -x /usr/libexec/sysstat/sadc
		command -v ps
		awk '/BEGIN CERTIFICATE/ { n++ } END { exit n < 50 }' /etc/ssl/certs/ca-certificates.crt`)
	shell.Dir, shell.Env, shell.SysProcAttr = "/", []string{"PATH=/usr/sbin:/usr/bin"}, &syscall.SysProcAttr{Chroot: root}
	output, err := shell.CombinedOutput()
	g.Expect(err).NotTo(HaveOccurred(), "%s", bytes.TrimSpace(output))
}
