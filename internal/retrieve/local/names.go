package local

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
)

var (
	// mustGatherFile matches NODE_prof.out and NODE_heap.out, which are in pprof/kubelet and pprof/crio.
	mustGatherFile = regexp.MustCompile(`^(.+)_(?:prof|heap)\.out$`)
	// agentFolder matches a folder that is named for a pod of the OpenShift operator's agent. Its files are DAEMON-UUID.pprof.
	agentFolder = regexp.MustCompile(`^node-observability-`)
	profileName = regexp.MustCompile(`(?i)\.(?:p?prof|pb\.gz)$|stacks[^/]*\.log$`)
	// nameWord matches each word of a file's name, with what separates it from the next.
	nameWord = regexp.MustCompile(`([\pL\pN]+)[^\pL\pN]*`)
)

// contentWords are those in a file's name that say what it holds, and not whose it is.
var contentWords = strings.Fields(`kubelet containerd crio cpu heap mem memory alloc allocs block mutex goroutine goroutines
	stack stacks dump prof pprof profile samples pb gz out txt log`)

// namedAsProfile reports whether a file's name promises a profile or a dump.
func namedAsProfile(file string) bool {
	return profileName.MatchString(file) || mustGatherFile.MatchString(path.Base(file))
}

// daemonInPath returns the one daemon that a file's name has, or else that its folder is named for.
func daemonInPath(file string) artifact.Daemon {
	var named []artifact.Daemon
	for _, word := range nameWord.FindAllStringSubmatch(strings.ReplaceAll(strings.ToLower(path.Base(file)), "cri-o", "crio"), -1) {
		if word[1] == "shim" {
			return ""
		}
		if daemon := evidence.DaemonNamed(word[1]); daemon != "" && !slices.Contains(named, daemon) {
			named = append(named, daemon)
		}
	}
	// In a must-gather the name is the node's, which may be anything.
	if len(named) == 1 && !mustGatherFile.MatchString(path.Base(file)) {
		return named[0]
	}
	if daemon := evidence.DaemonNamed(path.Base(path.Dir(file))); daemon != "" || len(named) != 1 {
		return daemon
	}
	return named[0]
}

// placeOf returns a file's folder, or the one above if that is named for a daemon.
func placeOf(file string) string {
	if dir := path.Dir(file); evidence.DaemonNamed(path.Base(dir)) == "" {
		return dir
	}
	return path.Dir(path.Dir(file))
}

// nodeInLayout returns the node that another tool's layout gives a file, or "".
func nodeInLayout(file string) string {
	if match := mustGatherFile.FindStringSubmatch(path.Base(file)); match != nil && ownerIn(match[1]) != "" {
		return match[1]
	}
	if folder := path.Base(path.Dir(file)); agentFolder.MatchString(folder) {
		return folder
	}
	return ""
}

// ownerIn returns what is left of a file's name without the words for its content: worker-1 of worker-1.kubelet.heap.pprof.
func ownerIn(name string) string {
	var owner strings.Builder
	for _, word := range nameWord.FindAllStringSubmatch(strings.ToLower(name), -1) {
		if !slices.Contains(contentWords, word[1]) {
			owner.WriteString(word[0])
		}
	}
	return strings.TrimRightFunc(owner.String(), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsNumber(r) })
}

// asNodeName makes a name that --node can take, and that is safe in a path.
func asNodeName(name string) string {
	return strings.Trim(strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsNumber(r) || r == '.' || r == '_' {
			return unicode.ToLower(r)
		}
		return '-'
	}, name), "-.")
}
