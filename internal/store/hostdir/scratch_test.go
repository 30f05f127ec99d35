package hostdir

import (
	"fmt"
	"os"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

func newScratch(t *testing.T, maxSize int64) (*fixture, *Folder, *Scratch) {
	f := newFixture(t, Limits{MaxSize: maxSize, MaxAge: time.Hour})
	folder := f.begin("run", 0)
	t.Cleanup(func() { folder.Close() })
	scratch, err := folder.Scratch("scripts/mine", Quota{Bytes: 2 * mib, Entries: 1000}, "out")
	f.Expect(err).NotTo(HaveOccurred())
	return f, folder, scratch
}

func TestScratchCountsAgainstTheFolder(t *testing.T) {
	f, folder, scratch := newScratch(t, 2*mib)
	f.Expect(os.WriteFile(scratch.Path("out/a"), make([]byte, mib), 0o600)).To(Succeed())
	f.Expect(scratch.Measure()).To(Succeed())
	f.Expect(folder.WriteFile("other", make([]byte, mib), artifact.Interval{})).To(MatchError(ErrFull))

	f.Expect(scratch.Close()).To(Succeed())
	f.Expect(scratch.Path("")).NotTo(BeAnExistingFile())
	f.Expect(folder.WriteFile("other", make([]byte, mib), artifact.Interval{})).To(Succeed())
}

func TestSurveyListsNothingUnfinished(t *testing.T) {
	f, folder, scratch := newScratch(t, 8*mib)
	half, err := folder.Create("half")
	f.Expect(err).NotTo(HaveOccurred())
	defer half.Discard()
	f.Expect(os.WriteFile(scratch.Path("out/no manifest may list\nthis"), nil, 0o600)).To(Succeed())

	f.Expect(f.Survey(folder.join(""))).To(ConsistOf(HaveField("Path", "host/data")))
}

func TestScratchWatchesTheDisk(t *testing.T) {
	f, _, scratch := newScratch(t, 8*mib)
	f.space = func(string) (int64, int64, error) { return 1 << 30, 1 << 40, nil }
	f.Expect(scratch.Measure()).To(MatchError(ErrFull))
}

func TestAdoptedFilesLeaveRoomForTheManifest(t *testing.T) {
	f, folder, scratch := newScratch(t, mib)
	const files = 300
	for i := range files {
		f.Expect(os.WriteFile(scratch.Path(fmt.Sprintf("out/%0200d", i)), nil, 0o600)).To(Succeed())
	}
	adopted, _, err := scratch.Adopt("out")
	f.Expect(adopted, err).To(HaveLen(files))
	f.Expect(scratch.Close()).To(Succeed())
	f.Expect(folder.WriteFile("rest", make([]byte, mib-folder.used), artifact.Interval{})).To(Succeed())

	f.Expect(folder.Seal(&artifact.Manifest{}, nil)).To(Succeed())
}

func TestAdoptFollowsNoLinkInPlaceOfTheDirectory(t *testing.T) {
	f, _, scratch := newScratch(t, mib)
	f.Expect(os.Remove(scratch.Path("out"))).To(Succeed())
	f.Expect(os.Symlink("../../host", scratch.Path("out"))).To(Succeed())
	f.Expect(scratch.Adopt("out")).To(BeEmpty())
}
