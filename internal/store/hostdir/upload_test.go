package hostdir

import (
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

var toBucket = artifact.Manifest{Upload: &artifact.Destination{Bucket: "profiles"}}

// beginForUpload begins the run "a", which has a bucket.
func (f *fixture) beginForUpload() *Folder {
	folder, err := f.Claim(folderOf("a"))
	f.Expect(err).NotTo(HaveOccurred())
	fallback := toBucket
	fallback.Outcome = "Failed"
	f.Expect(folder.PrepareUpload(&fallback)).To(Succeed())
	f.Expect(folder.WriteFile("heap", []byte("saved"), artifact.Interval{})).To(Succeed())
	return folder
}

// obstruct puts a directory where a file is about to be written, so that the disk refuses it.
func (f *fixture) obstruct(run, name string) {
	name = filepath.Join(f.base, unfinishedName(folderOf(run)+"/"+name))
	f.Expect(os.RemoveAll(name)).To(Succeed())
	f.Expect(os.MkdirAll(filepath.Join(name, "in-the-way"), 0o700)).To(Succeed())
}

func (f *fixture) read(contents *Contents, name string) string {
	content, err := contents.Open(name)
	f.Expect(err).NotTo(HaveOccurred())
	defer content.Close()
	data, err := io.ReadAll(io.NewSectionReader(content, 0, mib))
	f.Expect(err).NotTo(HaveOccurred())
	return string(data)
}

func TestAFolderThatCannotBeSealedIsKeptAndCanStillBeUploaded(t *testing.T) {
	f := newFixture(t, Limits{MaxSize: 10 * mib, MaxAge: time.Nanosecond})
	folder := f.beginForUpload()
	f.obstruct("a", artifact.ManifestFile)
	f.Expect(folder.Seal(new(toBucket), nil)).NotTo(Succeed())
	f.Expect(folder.Close()).To(Succeed())

	f.store("later", 1)
	f.Expect(f.Backlog()).To(ConsistOf(HaveField("Path", folderOf("a"))))
	contents, err := f.AwaitContents(t.Context(), folderOf("a"))
	f.Expect(err).NotTo(HaveOccurred())
	f.Expect(contents.Manifest.Files).To(ContainElement(HaveField("Path", "heap")))
	f.Expect(f.read(contents, "heap")).To(Equal("saved"))
	f.Expect(f.read(contents, artifact.ManifestFile)).To(ContainSubstring(`"bucket": "profiles"`))
}

func TestAFallbackNeverReplacesTheRealManifest(t *testing.T) {
	f := newFixture(t, roomy)
	folder := f.beginForUpload()
	fallback, err := f.root.ReadFile(fallbackFile(folderOf("a")))
	f.Expect(err).NotTo(HaveOccurred())
	f.Expect(folder.Seal(&artifact.Manifest{Outcome: "Succeeded"}, nil)).To(Succeed())
	f.Expect(folder.Close()).To(Succeed())
	// This is what a crash between writing the one and removing the other leaves.
	f.Expect(f.root.WriteFile(fallbackFile(folderOf("a")), fallback, fileMode)).To(Succeed())

	f.Expect(f.AwaitContents(t.Context(), folderOf("a"))).To(HaveField("Manifest.Outcome", "Succeeded"))
}

func TestOnlyAFolderWithNothingInItHasNoFiles(t *testing.T) {
	f := newFixture(t, roomy)
	f.Expect(f.AwaitContents(t.Context(), folderOf("absent"))).Error().To(MatchError(ErrNoFiles))
	f.Expect(f.begin("unlisted", 1).Close()).To(Succeed())
	f.Expect(f.AwaitContents(t.Context(), folderOf("unlisted"))).Error().To(MatchError(ContainSubstring("has files, but no manifest")))
}

func TestAFileThatTheDiskRefusesHalfwayGoesOnInMemory(t *testing.T) {
	f := newFixture(t, roomy)
	folder := f.beginForUpload()
	file, err := folder.Create("trace")
	f.Expect(err).NotTo(HaveOccurred())
	f.Expect(file.Write([]byte("on disk, "))).Error().NotTo(HaveOccurred())
	f.Expect(file.disk.Close()).To(Succeed())
	file.disk, err = f.root.Open(file.pending) // It can be read, and no longer written.
	f.Expect(err).NotTo(HaveOccurred())
	f.Expect(file.Write([]byte("in memory"))).Error().NotTo(HaveOccurred())
	f.Expect(file.Commit()).To(Succeed())

	unsaved, cause := folder.Unsaved()
	f.Expect(unsaved).To(ConsistOf("trace"))
	f.Expect(cause).To(HaveOccurred())
	onNode := toBucket
	f.Expect(folder.Seal(&onNode, nil)).To(Succeed())
	f.Expect(onNode.Files).NotTo(ContainElement(HaveField("Path", "trace")))
	contents := folder.Contents(new(toBucket))
	f.Expect(contents.Manifest.Files).To(ContainElements(HaveField("Path", "trace"), HaveField("Path", "heap")))
	f.Expect(f.read(contents, "trace")).To(Equal("on disk, in memory"))
}

func TestMemoryTakesOnlySoMuchAndOnlyForAnUpload(t *testing.T) {
	f := newFixture(t, Limits{MaxSize: 10 * maxOverflow, MaxAge: time.Hour})
	local := f.begin("local", 1)
	f.obstruct("local", "small")
	f.Expect(local.WriteFile("small", []byte{0}, artifact.Interval{})).NotTo(Succeed())

	folder, half := f.beginForUpload(), make([]byte, maxOverflow/2)
	f.obstruct("a", "first")
	f.obstruct("a", "second")
	for range 3 { // A new version takes the place of the old.
		f.Expect(folder.WriteFile("first", half, artifact.Interval{})).To(Succeed())
	}
	f.Expect(folder.WriteFile("second", append(half, 0), artifact.Interval{})).To(MatchError(os.ErrExist))
}

func TestADiskThatIsNearlyFullFromTheStartCostsAnUploadNothing(t *testing.T) {
	f := newFixture(t, roomy)
	f.space = func(string) (int64, int64, error) { return 400 << 10, 100_000 * mib, nil }
	folder := f.beginForUpload()
	f.Expect(folder.Room()).To(BeEquivalentTo(roomy.MaxSize))
	f.Expect(folder.WriteFile("cpu", make([]byte, mib/2), artifact.Interval{})).To(Succeed())
	f.Expect(folder.WriteFile("small", make([]byte, 100<<10), artifact.Interval{})).To(Succeed())

	unsaved, cause := folder.Unsaved()
	f.Expect(unsaved).To(ConsistOf("cpu"))
	f.Expect(cause).To(Satisfy(IsFull))
	f.Expect(folder.Seal(new(toBucket), nil)).To(Succeed())
	f.Expect(f.read(folder.Contents(new(toBucket)), "cpu")).To(HaveLen(mib / 2))
}
