package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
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

// lastWhole returns the last of a process's dumps that is whole or, if none is, the last.
func (u *usable) lastWhole() *usable {
	for _, dump := range slices.Backward(u.withEarlier()) {
		if !dump.partial {
			return dump
		}
	}
	return u
}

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
		switch found, err := recognize(b, in.files, name); {
		case isOverLimit(err):
			return err
		case err != nil:
			l.addUnusable(unusable{in.pathOf(name), err}, name == in.only)
		default:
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
