package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
	"github.com/nodeobs/node-observability-operator/internal/words"
)

// usable is a profile or a dump of a daemon that the rules know.
type usable struct {
	// path is as the user would name it, with forward slashes.
	path string
	evidence.Recognized
	// named says that the user named the file itself, and not its folder. byName says that its path tells its daemon.
	named, byName bool
	// text and process stand in for a dump's goroutines, which take much more memory.
	text    []byte
	process process
	partial bool
	// earlier are other dumps of that process, the oldest first.
	earlier []*usable
	node    string
}

func (u *usable) withEarlier() []*usable { return append(slices.Clone(u.earlier), u) }

// unusable is a file that is neither, and why.
type unusable struct {
	path string
	err  error
}

// looseFiles sorts the files that are in no run.
type looseFiles struct {
	usable []*usable
	// failed were meant as a profile or a dump. Those in doubt were if they lie beside one. The rest are only counted.
	failed, inDoubt []unusable
	passedOver      int
	// ofOthers are the profiles and dumps of other programs.
	ofOthers []unusable
	desktop  []string
	// gaps name their files by whole paths, and archiveGaps by an archive's name.
	gaps, archiveGaps []bundle.Gap
	archived          bool
}

// addAll takes an input's files, but for those in the folders of runs.
func (l *looseFiles) addAll(ctx context.Context, b *budget, in *input, runs []string) error {
	l.archived, l.archiveGaps = l.archived || in.archived, append(l.archiveGaps, in.gaps...)
	return fs.WalkDir(in.files, ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil || ctx.Err() != nil:
			return errors.Join(err, ctx.Err())
		case len(l.usable) > maxLoose:
			return limitError(fmt.Sprintf("it is over the limit of %s profiles and dumps: name fewer", humanize.Comma(maxLoose)))
		case d.IsDir() && slices.Contains(runs, name):
			return fs.SkipDir
		case name != in.only && bundle.DesktopPart(name) != "":
			if l.desktop = append(l.desktop, path.Base(name)); d.IsDir() {
				return fs.SkipDir
			}
			return nil
		case d.IsDir():
			return nil
		}
		found, err := recognize(b, in.files, name)
		if _, over := errors.AsType[limitError](err); over {
			return err
		} else if err != nil {
			l.addUnusable(unusable{in.pathOf(name), err}, name == in.only)
		} else {
			l.addRecognized(in.pathOf(name), found, name == in.only)
		}
		return nil
	})
}

func recognize(b *budget, files fs.FS, name string) ([]evidence.Recognized, error) {
	content, err := fs.ReadFile(files, name)
	if err != nil {
		return nil, err
	}
	unpacked, problem := evidence.Unwrap(content)
	if err := b.hold(int64(max(len(unpacked)-len(content), 0))); err != nil {
		return nil, err
	}
	if problem != nil {
		return nil, problem
	}
	return evidence.Recognize(unpacked)
}

func (l *looseFiles) addUnusable(u unusable, named bool) {
	switch other, isOther := errors.AsType[*evidence.Unusable](u.err); {
	case named || namedAsProfile(u.path) || !isOther:
		l.failed = append(l.failed, u)
	case other.Notable:
		l.inDoubt = append(l.inDoubt, u)
	default:
		l.passedOver++
	}
}

// addRecognized takes the last of each daemon's dumps in a file, but a whole one before a part, such as a panic's one stack.
func (l *looseFiles) addRecognized(file string, found []evidence.Recognized, named bool) {
	last, counts := map[artifact.Daemon]evidence.Recognized{}, map[artifact.Daemon]int{}
	for _, r := range found {
		counts[r.Daemon]++
		if kept := last[r.Daemon].Dump; kept == nil || kept.Partial || r.Dump == nil || !r.Dump.Partial {
			last[r.Daemon] = r
		}
	}
	if len(last) > 1 && counts[""] > 0 {
		l.leaveOut(file, "Skipped its dumps of other programs, such as a shim's.")
		delete(last, "")
	}
	for _, daemon := range []artifact.Daemon{"", artifact.Kubelet, artifact.Containerd, artifact.CRIO} {
		if counts[daemon] == 0 || last[daemon].Kind == nil {
			continue
		}
		u := &usable{path: file, Recognized: last[daemon], named: named}
		if err := u.settleDaemon(); err != nil && named {
			l.failed = append(l.failed, unusable{file, err})
			continue
		} else if err != nil {
			l.ofOthers = append(l.ofOthers, unusable{file, err})
			continue
		}
		if counts[daemon] > 1 {
			l.leaveOut(file, "It has %d dumps of %s, and only the last is read, or the last whole one.", counts[daemon], u.Daemon)
		}
		if u.Dump != nil {
			if u.partial = u.Dump.Partial; u.partial {
				l.gaps = append(l.gaps, bundle.Gap{File: file, Reason: bundle.CutShort, Message: "It is only a part of a dump, so goroutines are missing."})
			}
			u.text, u.process, u.Dump = u.Dump.Text(), processOf(u.Dump), nil
		}
		l.usable = append(l.usable, u)
	}
}

// settleDaemon goes by the file's name where the content tells nothing, as that of an idle daemon's CPU profile may not.
func (u *usable) settleDaemon() error {
	if u.Daemon != "" || u.Kind == artifact.NodeCPUProfile {
		return nil
	}
	if u.Program != "" && !slices.Contains(multiCallPrograms, u.Program) {
		return fmt.Errorf("it is a %s of the program %.100q, and not of the kubelet, containerd or CRI-O: try go tool pprof", u.Kind.Name, u.Program)
	}
	if u.Daemon, u.byName = daemonInPath(u.path), true; u.Daemon == "" {
		return fmt.Errorf("it is a %s with no function of the kubelet, containerd or CRI-O. If it is of one of them, put kubelet, containerd or crio in its name", u.Kind.Name)
	}
	return nil
}

// multiCallPrograms have a daemon built in.
var multiCallPrograms = []string{"k3s", "k3s-agent", "k3s-server", "hyperkube", "kubelite", "microshift"}

func (l *looseFiles) leaveOut(file, format string, args ...any) {
	l.gaps = append(l.gaps, bundle.Gap{File: file, Reason: bundle.FileForeign, Message: fmt.Sprintf(format, args...)})
}

// besideRun returns a gap for the profiles and dumps that are not read, as there is a run.
func (l *looseFiles) besideRun() []bundle.Gap {
	var files []string
	for _, u := range l.usable {
		files = append(files, u.path)
	}
	if len(files) == 0 {
		return nil
	}
	return []bundle.Gap{{Reason: bundle.FileForeign, Message: fmt.Sprintf("Skipped what is no part of the run: %s. Name such files without it.", words.SomeOf(files))}}
}

func (l *looseFiles) asRun(name string) (*bundle.Run, error) {
	if len(l.usable) == 0 {
		return nil, l.nothingIn(name)
	}
	l.nameFailures()
	l.assignNodes()
	loose := bundle.Loose{Caveat: l.caveat(), Notes: append(l.noteOnNodes(), l.notesOnTheRest()...)}
	slices.SortStableFunc(l.usable, func(a, b *usable) int { return cmp.Compare(a.node, b.node) })
	dir := l.commonFolder()
	relative := func(file string) string { return strings.TrimPrefix(file, dir+"/") }
	if dir == "" {
		relative = func(file string) string { return file }
	}

	has := map[slot]bool{}
	for _, u := range l.usable {
		has[u.slotOf(u.node)] = true
	}
	for _, u := range l.usable {
		for i, file := range u.withEarlier() {
			stored := map[string][]byte{u.Kind.Path(artifact.Key{Daemon: u.Daemon, N: i + 1}): file.content()}
			// A dump stands in for a goroutine profile that its node lacks, so that it can be compared and browsed.
			if file == u && u.Kind == artifact.Stacks && !has[slot{u.node, u.Daemon, artifact.GoroutineProfile}] {
				stored[artifact.GoroutineProfile.Path(artifact.Key{Daemon: u.Daemon})] = u.Packed
			}
			loose.Files = append(loose.Files, bundle.LooseFile{
				File: relative(file.path), Node: u.node, Daemon: u.Daemon, ByName: file.byName, Kind: u.Kind.Name, Taken: u.Taken, Seconds: u.Duration.Seconds(),
				Named: file.named, Partial: file.partial, Stored: stored,
			})
		}
		if u.Nodes > 1 {
			loose.Notes = append(loose.Notes, fmt.Sprintf("%s joins the profiles of %d nodes, and is shown as one. Its rates are their mean, and its amounts their sum.", relative(u.path), u.Nodes))
		}
	}
	run, err := bundle.OpenLoose(name, dir, loose)
	if err != nil {
		return nil, err
	}
	for _, gap := range l.gaps {
		gap.File = relative(gap.File)
		run.Gaps = append(run.Gaps, gap)
	}
	run.Gaps, run.DesktopFiles, run.Archived = append(run.Gaps, l.archiveGaps...), l.desktop, l.archived
	return run, nil
}

func (u *usable) content() []byte {
	if u.Kind == artifact.Stacks {
		return u.text
	}
	return u.Packed
}

// nameFailures gives a gap to each file that was meant as a profile or a dump.
func (l *looseFiles) nameFailures() {
	folders := map[string]bool{}
	for _, u := range l.usable {
		folders[path.Dir(u.path)] = true
	}
	for _, u := range l.inDoubt {
		if folders[path.Dir(u.path)] {
			l.failed = append(l.failed, u)
		} else {
			l.passedOver++
		}
	}
	for _, u := range l.failed {
		l.gaps = append(l.gaps, bundle.Gap{File: u.path, Reason: bundle.FileUnreadable, Message: fmt.Sprintf("Skipped: %v.", u.err)})
	}
}

func (l *looseFiles) notesOnTheRest() (notes []string) {
	var others []string
	for _, u := range l.ofOthers {
		others = append(others, path.Base(u.path))
	}
	if len(others) > 0 {
		notes = append(notes, fmt.Sprintf("Passed over the profiles or stacks that are not known to be of the kubelet, containerd or CRI-O: %s.", words.SomeOf(others)))
	}
	if l.passedOver > 0 {
		notes = append(notes, fmt.Sprintf("Other files, which do not start as a profile or a dump does, were not read: %s.", humanize.Comma(int64(l.passedOver))))
	}
	return notes
}

// commonFolder returns the deepest folder above all the files that a result names, or "" if there is none.
func (l *looseFiles) commonFolder() string {
	dir := path.Dir(l.usable[0].path)
	widen := func(file string) {
		for dir != "" && !strings.HasPrefix(file, dir+"/") {
			dir = dir[:max(strings.LastIndexByte(dir, '/'), 0)]
		}
	}
	for _, u := range l.usable {
		for _, file := range u.withEarlier() {
			widen(file.path)
		}
	}
	for _, gap := range l.gaps {
		widen(gap.File)
	}
	return dir
}

// nothingError is for files among which nothing can be read.
type nothingError string

func (e nothingError) Error() string { return string(e) }

func (l *looseFiles) nothingIn(name string) error {
	const few = 5
	culprits := l.failed
	// Among many files, an empty log or another program's stacks is no news.
	if len(l.ofOthers)+len(l.inDoubt)+l.passedOver <= few {
		culprits = slices.Concat(culprits, l.ofOthers, l.inDoubt)
	}
	if len(culprits) == 1 && len(l.archiveGaps) == 0 && culprits[0].path == path.Clean(name) {
		return nothingError(fmt.Sprintf("%s cannot be read: %v", name, culprits[0].err))
	}
	message := name + " holds no run, and no profile or goroutine dump of the kubelet, containerd or CRI-O that can be read"
	for _, u := range culprits[:min(len(culprits), few)] {
		message += fmt.Sprintf("\n  %q: %v", u.path, u.err)
	}
	if len(culprits) > few {
		message += fmt.Sprintf("\n  and %d more", len(culprits)-few)
	}
	for _, gap := range l.archiveGaps[:min(len(l.archiveGaps), few)] {
		message += fmt.Sprintf("\n  %q: %s", gap.File, gap.Message)
	}
	if len(culprits) == 0 && strings.Contains(name, "must-gather") {
		message += "\n  A must-gather has profiles only if it was taken with: oc adm must-gather -- /usr/bin/gather_profiling_node"
	}
	return nothingError(message)
}
