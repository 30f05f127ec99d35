package hostdir

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

const mib = 1 << 20

type fixture struct {
	*WithT
	*Dir
	base string
}

func newFixture(t *testing.T, limits Limits) *fixture {
	f := &fixture{WithT: NewWithT(t), base: filepath.Join(t.TempDir(), "runs")}
	f.Expect(os.Mkdir(f.base, 0o755)).To(Succeed())
	f.Expect(os.Chmod(f.base, 0o755)).To(Succeed()) // As the kubelet makes it, whatever the umask.
	var err error
	f.Dir, err = Open(f.base, limits)
	f.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { f.Close() })
	f.space = func(string) (int64, int64, error) { return 1 << 40, 1 << 40, nil }
	return f
}

func folderOf(run string) string { return "ns/" + run + "/nodes/n" }

// begin claims a run's folder, and writes size bytes into it.
func (f *fixture) begin(run string, size int) *Folder {
	folder, err := f.Claim(folderOf(run))
	f.Expect(err).NotTo(HaveOccurred())
	f.Expect(folder.WriteFile("host/data", make([]byte, size), artifact.Interval{})).To(Succeed())
	return folder
}

func (f *fixture) store(run string, size int) {
	folder := f.begin(run, size)
	f.Expect(folder.Seal(&artifact.Manifest{}, []byte("log"))).To(Succeed())
	f.Expect(folder.Close()).To(Succeed())
}

// age makes a run look as if it was written that long ago.
func (f *fixture) age(run string, by time.Duration) {
	record, err := f.root.OpenFile(claimFile(folderOf(run)), os.O_RDWR, 0)
	f.Expect(err).NotTo(HaveOccurred())
	defer record.Close()
	f.Expect(claim{Folder: folderOf(run), Written: time.Now().Add(-by)}.save(record)).To(Succeed())
}

func (f *fixture) runs() (names []string) {
	entries, err := os.ReadDir(filepath.Join(f.base, "ns"))
	f.Expect(err).NotTo(HaveOccurred())
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func (f *fixture) plant(name string) string {
	name = filepath.Join(f.base, name)
	f.Expect(os.MkdirAll(filepath.Dir(name), 0o755)).To(Succeed())
	f.Expect(os.WriteFile(name, []byte("{}"), 0o644)).To(Succeed())
	return name
}

var roomy = Limits{MaxSize: 10 * mib, MaxAge: time.Hour}

func TestOnlyTheOwnerCanRead(t *testing.T) {
	f := newFixture(t, roomy)
	f.store("a", 1)
	f.Expect(filepath.Walk(f.base, func(name string, info fs.FileInfo, err error) error {
		f.Expect(info.Mode().Perm()&0o077).To(BeZero(), name)
		return err
	})).To(Succeed())
}

func TestADirectoryInOtherUseKeepsItsMode(t *testing.T) {
	f := newFixture(t, roomy)
	f.plant("syslog")
	f.store("a", 1)
	f.Expect(os.Stat(f.base)).To(HaveField("Mode()", fs.ModeDir|0o755))
	f.Expect(os.Stat(filepath.Join(f.base, "ns"))).To(HaveField("Mode()", fs.ModeDir|dirMode))
}

func TestAFileAppearsWholeOrNotAtAll(t *testing.T) {
	f := newFixture(t, roomy)
	folder := f.begin("a", 1)
	file, err := folder.Create("trace")
	f.Expect(err).NotTo(HaveOccurred())
	f.Expect(file.Write([]byte("half"))).To(Equal(4))
	f.Expect(filepath.Join(f.base, folderOf("a"), "trace")).NotTo(BeAnExistingFile())
	file.Discard()
	f.Expect(os.ReadDir(filepath.Join(f.base, folderOf("a")))).To(ConsistOf(HaveField("Name()", "host"), HaveField("Name()", ".manifest.json.tmp")))
}

func TestReplacingAFileTakesNoMoreRoom(t *testing.T) {
	f := newFixture(t, roomy)
	folder := f.begin("a", 4*mib)
	for range 5 {
		f.Expect(folder.WriteFile("host/data", make([]byte, 4*mib), artifact.Interval{})).To(Succeed())
	}
}

func TestAFolderIsClaimedOnce(t *testing.T) {
	f := newFixture(t, roomy)
	f.store("a", 1)
	f.Expect(f.Claim(folderOf("a"))).Error().To(MatchError(ErrClaimed))
	f.Expect(os.RemoveAll(filepath.Join(f.base, claimsDir))).To(Succeed())
	f.Expect(f.Claim(folderOf("a"))).Error().To(MatchError(ErrClaimed))
}

func TestPrunesBySizeOldestFirst(t *testing.T) {
	f := newFixture(t, roomy)
	for _, run := range []string{"z", "y", "x"} {
		f.store(run, 3*mib)
	}
	f.Expect(f.runs()).To(ConsistOf("z", "y", "x"))
	f.store("w", 5*mib)
	f.Expect(f.runs()).To(ConsistOf("x", "w"))
}

func TestPrunesByAge(t *testing.T) {
	f := newFixture(t, roomy)
	f.store("old", 1)
	f.store("young", 1)
	f.age("old", 61*time.Minute)
	f.age("young", 50*time.Minute)
	f.store("new", 1)
	f.Expect(f.runs()).To(ConsistOf("young", "new"))
	f.Expect(f.claims()).To(HaveLen(2))
}

func TestPrunesWhatACrashLeft(t *testing.T) {
	f := newFixture(t, roomy)
	f.Expect(f.begin("crashed", 6*mib).record.Close()).To(Succeed())
	f.store("next", 6*mib)
	f.Expect(f.runs()).To(ConsistOf("next"))
}

func TestSparesARunInProgress(t *testing.T) {
	f := newFixture(t, roomy)
	f.store("done", mib)
	busy := f.begin("busy", 6*mib)
	defer busy.Close()
	err := f.begin("next", 1).WriteFile("big", make([]byte, 6*mib), artifact.Interval{})
	f.Expect(err).To(MatchError(ErrFull))
	f.Expect(f.runs()).To(ConsistOf("done", "busy", "next"), "nothing goes for a write that cannot fit")
}

func TestPrunesOnlyItsOwn(t *testing.T) {
	f := newFixture(t, roomy)
	f.store("old", 1)
	f.store("moved", 1)
	f.age("old", 2*time.Hour)
	f.age("moved", 2*time.Hour)
	precious := f.plant("precious/nodes/n/file")
	kept := []string{
		precious,
		f.plant("ns/20200101T000000Z_download_01234567/nodes/n/manifest.json"),
		f.plant("ns/old/notes.txt"),
		f.plant(claimsDir + "/not-a-record.json"),
	}
	f.Expect(os.Symlink(filepath.Dir(precious), filepath.Join(f.base, folderOf("old"), "link"))).To(Succeed())
	f.Expect(os.RemoveAll(filepath.Join(f.base, "ns/moved"))).To(Succeed())
	f.Expect(os.Symlink("../precious", filepath.Join(f.base, "ns/moved"))).To(Succeed())

	f.store("new", 1)

	f.Expect(filepath.Join(f.base, folderOf("old"))).NotTo(BeAnExistingFile())
	f.Expect(kept).To(HaveEach(BeARegularFile()))
}

func TestWritesThroughNoLink(t *testing.T) {
	f := newFixture(t, roomy)
	f.plant("elsewhere/file")
	f.Expect(os.Symlink("elsewhere", filepath.Join(f.base, "ns"))).To(Succeed())
	f.Expect(f.Claim(folderOf("a"))).Error().To(MatchError(errNotDir))
	f.Expect(f.Claim("../out")).Error().To(MatchError(ContainSubstring("not a plain relative path")))
	f.Expect(os.ReadDir(filepath.Join(f.base, "elsewhere"))).To(HaveLen(1))
}

func TestKeepOthersRemovesNothing(t *testing.T) {
	f := newFixture(t, Limits{MaxSize: 4 * mib, KeepOthers: true})
	f.store("a", 3*mib)
	f.store("b", 3*mib)
	f.Expect(f.runs()).To(ConsistOf("a", "b"))
}

func TestAFullFolderCanStillBeSealed(t *testing.T) {
	f := newFixture(t, roomy)
	folder := f.begin("a", 10*mib-closingRoom)
	f.Expect(folder.WriteFile("more", []byte{0}, artifact.Interval{})).To(MatchError(ContainSubstring("over the 10 MiB of maxSize")))
	f.Expect(folder.Seal(&artifact.Manifest{}, make([]byte, mib))).To(Succeed())
	f.Expect(f.Manifest(folderOf("a"))).To(HaveField("Files", HaveLen(2)))
}

func TestLeavesTheDiskRoom(t *testing.T) {
	const disk = 100_000 * mib
	for free, want := range map[int64]int64{disk / 2: 35_000 * mib, disk / 10: smallRun, 8 * mib: 4 * mib} {
		NewWithT(t).Expect(diskRoom(free, disk)).To(Equal(want))
	}

	f := newFixture(t, roomy)
	f.space = func(string) (int64, int64, error) { return 4 * mib, disk, nil }
	f.Expect(f.begin("a", mib).WriteFile("more", make([]byte, mib), artifact.Interval{})).To(Satisfy(IsFull))
	f.space = func(string) (int64, int64, error) { return 0, disk, nil }
	f.Expect(f.Claim(folderOf("b"))).Error().To(Satisfy(IsFull))
}
