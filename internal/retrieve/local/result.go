package local

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/words"
)

// Once loose files are sorted, they become a run of their own, a gap in the run beside them, or an error.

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
			if u.Kind == artifact.Stacks && file == u.lastWhole() && !has[slot{u.node, u.Daemon, artifact.GoroutineProfile}] {
				stored[artifact.GoroutineProfile.Path(artifact.Key{Daemon: u.Daemon})] = file.Packed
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
