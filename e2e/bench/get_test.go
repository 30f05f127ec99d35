//go:build bench

package bench_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/e2e/cluster/testtools"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket/buckettest"
)

var _ = Describe("From a bucket", func() {
	const nodes, rounds, prefix = 500, 5, "bench"

	It("gets a run as fast as rclone copies it", func(ctx context.Context) {
		rclone, err := testtools.Rclone(ctx)
		Expect(err).NotTo(HaveOccurred())
		server := buckettest.Start(GinkgoT())
		env := []string{
			"HOME=" + GinkgoT().TempDir(), "AWS_ACCESS_KEY_ID=" + server.AccessKey, "AWS_SECRET_ACCESS_KEY=" + server.SecretKey,
			"RCLONE_S3_PROVIDER=Minio", "RCLONE_S3_ENDPOINT=" + server.Endpoint,
			"RCLONE_S3_ACCESS_KEY_ID=" + server.AccessKey, "RCLONE_S3_SECRET_ACCESS_KEY=" + server.SecretKey,
		}
		command := func(name string, args ...string) *exec.Cmd {
			cmd := exec.CommandContext(ctx, name, args...)
			cmd.Env = env
			return cmd
		}

		run := bundletest.Run{Run: artifact.Run{Name: "fleet"}, Nodes: map[string]bundletest.Files{}}
		files := bundletest.RealNode(GinkgoTB())
		for i := range nodes {
			run.Nodes[fmt.Sprint("worker-", i)] = files
		}
		original, place := GinkgoT().TempDir(), path.Join(server.Bucket, prefix)
		run.WriteIn(GinkgoTB(), original)
		execute(command(rclone, "copy", original, ":s3:"+place))
		want := countFiles(original)

		// The directory goes last in both commands.
		download := func(name string, args ...string) time.Duration {
			dir, began := GinkgoT().TempDir(), time.Now()
			execute(command(name, append(args, dir)...))
			took := time.Since(began)
			Expect(countFiles(dir)).To(Equal(want))
			Expect(os.RemoveAll(dir)).To(Succeed())
			return took
		}
		var ours, theirs []time.Duration
		for range rounds {
			theirs = append(theirs, download(rclone, "copy", ":s3:"+place))
			ours = append(ours, download(program("kubectl-nodeobs"), "get", "s3://"+place, run.Name, "--endpoint="+server.Endpoint, "--dir"))
		}
		recordRatio(fmt.Sprintf("`get` of %d nodes, %d files", nodes, want), ours, "`rclone copy`", theirs, atMost(1.2))
	})
})

func countFiles(dir string) (count int) {
	GinkgoHelper()
	Expect(filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			count++
		}
		return err
	})).To(Succeed())
	return count
}
