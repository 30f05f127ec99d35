package runner

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/pprof/profile"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket/buckettest"
	"github.com/nodeobs/node-observability-operator/internal/store/hostdir"
)

var uploadFailed = fault(v1alpha2.ReasonUploadFailed, "")

// bucketNode is a node with a real store, and the mounts for it.
type bucketNode struct {
	*node
	store *buckettest.Server
	crio  *standIn
	log   *gbytes.Buffer
}

func newBucketNode(t *testing.T, spec v1alpha2.RunSpec) *bucketNode {
	spec.Targets = onlyRuntime
	n := &bucketNode{node: newNode(t, spec), store: buckettest.Start(t, buckettest.TLS), log: gbytes.NewBuffer()}
	n.crio = n.startCRIO(daemonConfig{})
	n.assignment.Storage.S3 = &v1alpha2.S3Storage{Endpoint: n.store.Endpoint, Bucket: n.store.Bucket, CredentialsSecret: "keys", CAConfigMap: "ca"}
	n.env.BucketKeysDir, n.env.BucketCADir, n.env.Log = t.TempDir(), t.TempDir(), io.MultiWriter(n.log, t.Output())
	n.mountKeys(n.store.SecretFor("s3:PutObject"))
	n.write(filepath.Join(n.env.BucketCADir, "ca.crt"), string(n.store.CA))
	return n
}

func (n *bucketNode) mountKeys(secret buckettest.Secret) {
	for _, key := range []string{bucket.AccessKeyID, bucket.SecretAccessKey, bucket.SessionToken} {
		n.write(filepath.Join(n.env.BucketKeysDir, key), string(secret[key])+"\r\n")
	}
}

// next makes the assignment that of another Run, and returns the folder of the one before.
func (n *bucketNode) next() string {
	before := n.assignment.Folder()
	n.assignment.Run.Created = n.assignment.Run.Created.Add(time.Second)
	return before
}

func (n *bucketNode) expectUploaded(answer protocol.Answer) {
	n.t.Helper()
	n.expectFaults(answer.Failures)
	n.Expect(answer.Uploaded).To(BeTrue())
	var size int64
	for _, file := range n.manifest().Files {
		size += file.Size
	}
	if len(answer.Backlog) == 0 {
		n.Expect(answer.UploadedBytes).To(Equal(size))
	} else {
		n.Expect(answer.UploadedBytes).To(BeNumerically(">", size))
	}
	for _, file := range append(n.manifest().Files, artifact.File{Path: artifact.ManifestFile}) {
		n.Expect(bytes.Equal(n.store.Get(n.assignment.Folder()+"/"+file.Path), must(os.ReadFile(n.file(file.Path))))).To(BeTrue(), file.Path)
	}
}

func TestUploadRidesOutAnOutage(t *testing.T) {
	n := newBucketNode(t, v1alpha2.RunSpec{Profiles: onlyHeap})
	n.Expect(n.env.tuning.bucketOutage).To(BeNumerically(">", time.Minute))
	n.store.Stop()
	answer, _ := n.runInBackground()
	n.Eventually(n.log, time.Minute).Should(gbytes.Say("trying again"))
	n.store.Start()
	n.expectUploaded(answer())
}

func TestAStoppedRunnerUploadsWhatItHas(t *testing.T) {
	n := newBucketNode(t, v1alpha2.RunSpec{Duration: seconds(60)})
	answer, stop := n.runInBackground()
	n.awaitRequest(n.crio, "/debug/pprof/profile")
	n.Eventually(n.file, time.Minute).WithArguments("crio-heap.pprof").Should(BeARegularFile())
	stop()
	got := answer()
	n.Expect(got.Interrupted).To(BeTrue())
	n.expectUploaded(got)
}

func TestAFailedUploadNamesItsCauseAndLosesNothing(t *testing.T) {
	n := newBucketNode(t, v1alpha2.RunSpec{Profiles: onlyHeap})
	n.assignment.Storage.HostPath.MaxAge = seconds(0)
	n.env.tuning.bucketOutage = 0
	var failed []string
	expectFailure := func(cause string) {
		t.Helper()
		answer := n.run()
		n.expectFaults(answer.Failures, uploadFailed)
		n.Expect(answer.Outcome()).To(Equal(v1alpha2.OutcomePartial))
		n.Expect(answer.Failures[0].Detail).To(ContainSubstring(cause))
		failed = append(failed, n.next())
	}

	n.mountKeys(nil)
	expectFailure("the Secret keys is missing, or in it AWS_ACCESS_KEY_ID is missing")
	n.mountKeys(buckettest.Secret{bucket.AccessKeyID: []byte(n.store.AccessKey), bucket.SecretAccessKey: []byte("hunter2-hunter2")})
	expectFailure("SignatureDoesNotMatch")
	n.mountKeys(n.store.Secret())
	n.assignment.Storage.S3.CAConfigMap = ""
	expectFailure("unknown authority")
	n.assignment.Storage.S3.CAConfigMap = "ca"
	n.store.Stop()
	expectFailure("connection refused")
	n.store.Start()

	// The next run makes them good, each at the destination in its own manifest.
	n.assignment.Storage.S3.Prefix = "moved"
	answer := n.run()
	n.Expect(answer.Backlog).To(HaveLen(len(failed)))
	for _, folder := range failed {
		n.Expect(answer.Backlog).To(ContainElement(protocol.FolderID(folder)))
		n.Expect(n.store.Keys(folder)).To(ContainElement(HaveSuffix(artifact.ManifestFile)))
	}
	n.Expect(n.log.Contents()).NotTo(Or(ContainSubstring("hunter2"), ContainSubstring(n.store.SecretKey)))

	// Only now can they age out.
	n.next()
	n.run()
	n.Expect(filepath.Join(n.env.StorageDir, failed[0])).NotTo(BeAnExistingFile())
}

func TestARunnerThatOutlastsItsDeadlineNotesItsStart(t *testing.T) {
	n := newBucketNode(t, v1alpha2.RunSpec{Duration: seconds(600)})
	n.assignment.NotAfter = time.Now().Add(noteLead + 2*time.Second)
	answer, stop := n.runInBackground()
	n.Eventually(n.store.Keys, time.Minute).WithArguments(n.assignment.Folder()).Should(ConsistOf(HaveSuffix(".started-on-worker-1")))
	stop()
	n.expectUploaded(answer())

	n.next()
	n.askOnlyForHeap()
	n.assignment.NotAfter = time.Now().Add(time.Hour)
	n.expectUploaded(n.run())
	n.Expect(n.store.Keys(n.assignment.Folder())).NotTo(ContainElement(ContainSubstring(".started")))
}

func TestUploadOnDemand(t *testing.T) {
	n := newBucketNode(t, v1alpha2.RunSpec{Profiles: onlyHeap})
	n.mountKeys(nil)
	n.expectFaults(n.run().Failures, uploadFailed)
	n.crio.kill()

	n.mountKeys(n.store.Secret())
	n.assignment.UploadOnly = true
	n.expectUploaded(n.run())

	n.next()
	answer := n.run()
	n.expectFaults(answer.Failures, uploadFailed)
	n.Expect(answer.Failures[0].Detail).To(ContainSubstring("no whole folder"))
	n.Expect(answer.NoFiles).To(BeTrue())
}

func TestAKilledRunnersFilesAreUploaded(t *testing.T) {
	n := newBucketNode(t, v1alpha2.RunSpec{Duration: seconds(60)})
	saved := []string{"crio-goroutine.pprof", "crio-heap.pprof", artifact.FactsFile(artifact.Before)}
	// A copy of the host directory in mid-run is what SIGKILL leaves: it has the files, and no lock.
	killRunner := func() {
		answer, stop := n.runInBackground()
		for _, name := range saved { // After these it writes nothing until the CPU profile ends.
			n.Eventually(n.file, time.Minute).WithArguments(name).Should(BeARegularFile())
		}
		left := t.TempDir()
		n.Expect(os.CopyFS(left, os.DirFS(n.env.StorageDir))).To(Succeed())
		n.mountKeys(nil)
		stop()
		n.Expect(answer().Uploaded).To(BeFalse())
		n.mountKeys(n.store.Secret())
		n.env.StorageDir = left
	}

	killRunner()
	n.assignment.UploadOnly = true
	n.expectUploaded(n.run())
	n.Expect(n.manifest()).To(And(HaveField("Outcome", "Failed"), HaveField("Errors", ConsistOf(HaveField("Reason", "RunnerDied")))))
	n.Expect(n.manifest().Files).To(And(HaveLen(len(saved)), ContainElement(HaveField("Path", "crio-heap.pprof"))))

	n.next()
	n.assignment.UploadOnly = false
	killRunner()
	killed := n.next()
	n.askOnlyForHeap()
	n.Expect(n.run().Backlog).To(ConsistOf(protocol.FolderID(killed)))
	n.Expect(n.store.Keys(killed)).To(ContainElements(HaveSuffix("crio-heap.pprof"), HaveSuffix(artifact.ManifestFile)))
}

func TestADiskThatFailsInMidRun(t *testing.T) {
	// failDisk puts directories where the CPU profile and the manifest are to be written.
	failDisk := func(t *testing.T, keys func(*bucketNode) buckettest.Secret) (*bucketNode, protocol.Answer) {
		n := newBucketNode(t, v1alpha2.RunSpec{Duration: seconds(600)})
		n.assignment.Storage.HostPath.MaxAge = seconds(0)
		n.mountKeys(keys(n))
		answer, stop := n.runInBackground()
		n.awaitRequest(n.crio, "/debug/pprof/profile")
		for _, name := range []string{"crio-heap.pprof", "crio-goroutine.pprof"} {
			n.Eventually(n.file, time.Minute).WithArguments(name).Should(BeARegularFile())
		}
		for _, name := range []string{".crio-cpu.pprof.tmp", ".manifest.json.tmp"} {
			n.Expect(os.RemoveAll(n.file(name))).To(Succeed())
			n.Expect(os.MkdirAll(n.file(name+"/in-the-way"), 0o700)).To(Succeed())
		}
		stop()
		return n, answer()
	}
	t.Run("keeps nothing from the bucket", func(t *testing.T) {
		n, answer := failDisk(t, func(n *bucketNode) buckettest.Secret { return n.store.Secret() })
		n.Expect(answer).To(And(HaveField("Uploaded", true), HaveField("Collected", 3)))
		n.Expect(answer.Failures).To(ContainElement(HaveField("Detail", HaveSuffix("only the bucket has crio-cpu.pprof"))))
		manifest := must(artifact.ReadManifest(bytes.NewReader(n.store.Get(n.assignment.Folder() + "/" + artifact.ManifestFile))))
		n.Expect(manifest.Files).To(ContainElements(HaveField("Path", "crio-cpu.pprof"), HaveField("Path", "crio-heap.pprof")))
		n.Expect(profile.ParseData(n.store.Get(n.assignment.Folder() + "/crio-cpu.pprof"))).Error().NotTo(HaveOccurred())

		n.assignment.UploadOnly = true
		n.Expect(n.run().Uploaded).To(BeTrue())
		n.Expect(artifact.ReadManifest(bytes.NewReader(n.store.Get(n.assignment.Folder()+"/"+artifact.ManifestFile)))).
			To(Equal(manifest), "another upload must not replace it with the node's")
	})
	t.Run("says what is lost if the upload fails too, and the rest is not pruned", func(t *testing.T) {
		n, answer := failDisk(t, func(*bucketNode) buckettest.Secret { return nil })
		n.Expect(answer).To(And(HaveField("Uploaded", false), HaveField("NoFiles", false)))
		n.expectFaults(answer.Failures,
			fault(v1alpha2.ReasonWriteFailed, ""), fault(v1alpha2.ReasonWriteFailed, "", "crio-cpu.pprof"), uploadFailed)

		failed := n.next()
		n.askOnlyForHeap()
		n.run()
		n.next()
		n.mountKeys(n.store.Secret())
		n.Expect(n.run().Backlog).To(ContainElement(protocol.FolderID(failed)))
		n.Expect(n.store.Keys(failed)).To(ContainElements(HaveSuffix("crio-heap.pprof"), HaveSuffix(artifact.ManifestFile)))
	})
}

func TestABacklogStopsScheduledRunsFirst(t *testing.T) {
	const maxSize = 10 << 20
	n := newBucketNode(t, v1alpha2.RunSpec{Profiles: onlyHeap})
	n.assignment.Storage.HostPath.MaxSize = resource.NewQuantity(maxSize, resource.BinarySI)
	n.mountKeys(nil)
	leaveBacklog := func(bytes int) {
		dir := must(hostdir.Open(n.env.StorageDir, hostdir.Limits{MaxSize: maxSize, KeepOthers: true}))
		defer dir.Close()
		folder := must(dir.Claim(fmt.Sprintf("ns/earlier-%d/nodes/n", bytes)))
		defer folder.Close()
		n.Expect(folder.WriteFile("data", make([]byte, bytes), artifact.Interval{})).To(Succeed())
		n.Expect(folder.Seal(&artifact.Manifest{Upload: new(n.store.Destination(""))}, nil)).To(Succeed())
	}
	runAs := func(schedule string) protocol.Answer {
		n.next()
		n.assignment.Run.Schedule = schedule
		return n.run()
	}
	diskFull := fault(v1alpha2.ReasonDiskFull, "")

	leaveBacklog(maxSize * 81 / 100)
	refused := runAs("nightly")
	n.expectFaults(refused.Failures, diskFull)
	n.Expect(refused.NoFiles).To(BeTrue())
	n.expectFaults(runAs("").Failures, uploadFailed)
	leaveBacklog(maxSize * 19 / 100)
	n.expectFaults(runAs("").Failures, diskFull)

	n.mountKeys(n.store.Secret())
	n.expectUploaded(runAs("nightly"))
}
