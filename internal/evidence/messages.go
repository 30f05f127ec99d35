package evidence

import (
	"regexp"
	"strings"
	"sync"
)

// The functions here pick facts out of other programs' messages: log lines and Events.

// A log quotes the runtime's error, and so puts backslashes before the quotes within it.
var (
	namedPlugin  = regexp.MustCompile(`(?:plugin type=|failed to find plugin )\\*"([\w.-]{1,64})\\*"`)
	networkError = regexp.MustCompile(`(?i)failed to (?:setup|destroy|create pod|remove) network|\bcni\b`)
	ociRuntime   = regexp.MustCompile(`\b(runc|crun|runsc|youki)\b`)
)

// FailedPart is the part of a node that a runtime's error blames.
type FailedPart struct {
	// Network says that it is a CNI plugin, and OCI that it is runc or its like. With neither, the error blames no part.
	Network, OCI bool
	// Name is empty if the error does not give it.
	Name string
}

// ParseRuntimeError reads an error that containerd or CRI-O gave the kubelet.
func ParseRuntimeError(text string) FailedPart {
	if plugin := namedPlugin.FindStringSubmatch(text); plugin != nil {
		return FailedPart{Network: true, Name: plugin[1]}
	}
	if networkError.MatchString(text) {
		return FailedPart{Network: true}
	}
	if program := ociRuntime.FindString(text); program != "" {
		return FailedPart{OCI: true, Name: program}
	}
	return FailedPart{OCI: strings.Contains(text, "OCI runtime") || strings.Contains(text, "container create failed")}
}

// podsOwnError matches what a pod's own spec or image brings about.
var podsOwnError = regexp.MustCompile(`(?i)` + strings.Join([]string{
	`OOM-killed|memory limit too low|rlimit|cgroup config`,
	`sysctl|/proc/sys/|(seccomp|apparmor) profile|capabilit`,
	`no runtime for|failed to find runtime handler|network-?attachment-?definition`,
	`exec: |executable file|exec format|chdir|error mounting|mount .* to |setup user|setgroups|environment variable|hook`,
}, "|"))

// IsPodsOwnError reports whether such an error is known to come from a pod's own spec or image.
func IsPodsOwnError(text string) bool { return podsOwnError.MatchString(text) }

// damagedImage matches what containerd, and then CRI-O, say as they make a container from an image of which the node has lost a part.
var damagedImage = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`with CreateContainerError: \\*"(?:` + strings.Join([]string{
		`failed to create containerd container: .*(?:missing parent|parent snapshot \S+ does not exist|content digest \S+ not found|blob not found|failed to stat parent)`,
		`.*layer not known`,
		`.*(?:readlink|[Ss]tat) \S+/overlay2?/(?:l\b\S*|[0-9a-f]{64}:) (?:invalid argument|no such file or directory)`,
	}, "|") + `)`)
})

// IsDamagedImage reports whether a line of the kubelet's says that a container cannot be made, as its image on the node is not whole.
func IsDamagedImage(line string) bool {
	return strings.Contains(line, "CreateContainerError") && damagedImage().MatchString(line)
}
