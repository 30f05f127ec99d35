package scrub

import (
	"net"
	"net/netip"
	"path"
	"regexp"
	"strings"
)

// Class is what a value names.
type Class string

// The classes.
const (
	Node      Class = "node"
	Namespace Class = "namespace"
	// Pod is also for a pod's owner, whose name begins the pod's.
	Pod       Class = "pod"
	Container Class = "container"
	Run       Class = "run"
	Image     Class = "image"
	// Host may have a port after it, which stays.
	Host    Class = "host"
	Volume  Class = "volume"
	Program Class = "program"
	// Other is the name of anything else, such as a Secret, a user or a bucket.
	Other Class = "name"
	// Word is an uncommon part of a name, a path or a label.
	Word Class = "word"

	IP  Class = "IP address"
	MAC Class = "MAC address"
	// ID is a UID, a container's ID or a digest.
	ID Class = "ID"
)

// Classes lists them all. A name has one stand-in, which is of the first class that the name is in.
var Classes = []Class{Node, Namespace, Pod, Container, Run, Image, Host, Volume, Program, Other, Word, IP, MAC, ID}

// Name returns the stand-in for a value that is known to be of a class, or the value itself if that is public.
func (s *Scrubber) Name(class Class, value string) string {
	if address, err := netip.ParseAddr(value); err == nil {
		return s.ip(address, value)
	}
	switch {
	case value == "" || isPublic(class, value):
		return value
	case idLength(value) == len(value), class == ID && isHex(value):
		return s.id(value)
	case class == ID:
		return s.standInFor(Other, value)
	case class == Image:
		return s.image(value)
	case class == Host:
		return s.host(value)
	case class == Program:
		return s.program(value)
	}
	return s.standInFor(class, value)
}

// standInFor learns a name, and after Settle returns its stand-in.
func (s *Scrubber) standInFor(class Class, value string) string {
	if isPublic(class, value) {
		return value
	}
	return s.use(s.names.add(class, value))
}

func (s *Scrubber) use(n *name) string {
	if !s.settled {
		return n.text
	}
	if !n.inKey {
		n.inKey = true
		s.addToKey(s.names.standInOf(n), n.class, n.text)
	}
	return n.standIn
}

func (s *Scrubber) host(value string) string {
	if host, port, err := net.SplitHostPort(value); err == nil && isDigits(port) {
		return net.JoinHostPort(s.Name(Host, host), port)
	}
	if inner, bracketed := strings.CutPrefix(value, "["); bracketed {
		return "[" + s.Name(Host, strings.TrimSuffix(inner, "]")) + "]"
	}
	if versionNumber.MatchString(value) { // as in containerd://2.1.9
		return value
	}
	return s.standInFor(Host, value)
}

var versionNumber = regexp.MustCompile(`^(?:latest|v?\d{1,4}(?:\.\d{1,4}){0,2})$`)

// image replaces each part of a reference by itself. A rule compares the registry with the runtime's connections.
func (s *Scrubber) image(reference string) string {
	if isPublicImage(reference) {
		return reference
	}
	if digest, bare := strings.CutPrefix(reference, "sha256:"); bare {
		return "sha256:" + s.Name(ID, digest)
	}
	var registry, version string
	repository, digest, pinned := strings.Cut(reference, "@")
	if pinned {
		version = "@" + s.Strict(digest)
	}
	if first, rest, nested := strings.Cut(repository, "/"); nested && (strings.ContainsAny(first, ".:") || first == "localhost") {
		registry, repository = s.Name(Host, first)+"/", rest
	}
	if untagged, tag, tagged := strings.Cut(repository, ":"); tagged {
		if !versionNumber.MatchString(tag) {
			tag = s.Name(Other, tag)
		}
		repository, version = untagged, ":"+tag+version
	}
	return registry + s.standInFor(Image, repository) + version
}

// program keeps a name that is made of common words, such as dbus-daemon, unless something else of the cluster's has it too.
func (s *Scrubber) program(value string) string {
	if n := s.names.exact[value]; n != nil {
		return s.use(n)
	}
	if isPlain(value) || s.names.kernelThreads[value] || kernelThread.MatchString(value) {
		return s.namesIn(value)
	}
	return s.standInFor(Program, value)
}

// kernelThread matches those whose names change with their work, so that a census cannot have listed them all.
var kernelThread = regexp.MustCompile(`^(?:kworker|jbd2|irq|xfs[a-z-]*)/`)

// NoteKernelThread learns that a program is the kernel's. Its name then stays in every file.
func (s *Scrubber) NoteKernelThread(name string) {
	if s.settled {
		return
	}
	// A profile has kworker/0:1 as kworker.
	family, _, _ := strings.Cut(name, "/")
	s.names.kernelThreads[family] = true
	if !kernelThread.MatchString(name) {
		s.names.kernelThreads[name] = true
	}
}

// Executable rewrites a program's path, so that its last part has the stand-in of a process with that name.
func (s *Scrubber) Executable(file string) string {
	folder, program := path.Split(file)
	return s.Strict(folder) + s.Name(Program, program)
}

// Version keeps a version's number, which can look like an address. A builder may have put its name after that.
func (s *Scrubber) Version(version string) string {
	if end := strings.IndexAny(version, "-+ "); end >= 0 {
		return version[:end] + s.namesIn(version[end:])
	}
	return version
}

// NoteFunction looks for names in the part of a Go function's package that says whose it is. The function stays as it is.
func (s *Scrubber) NoteFunction(function string) {
	host, rest, _ := strings.Cut(function, "/")
	if !s.settled || rest == "" || !strings.Contains(host, ".") {
		return
	}
	owner, _, _ := strings.Cut(rest, "/")
	if host != "github.com" {
		owner = host
	}
	for _, word := range letterRuns(owner) {
		if n := s.names.folded[fold(word)]; n != nil && !n.common {
			s.inCode[n.text] = true
		}
	}
}
