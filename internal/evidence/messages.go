package evidence

import (
	"regexp"
	"strings"
)

// The functions here pick facts out of other programs' messages: log lines and Events.

// An oom-kill line ends like: task_memcg=/kubepods/burstable/podUID/ID,task=java,pid=7,uid=0.
// The systemd cgroup driver writes the UID with underscores.
var oomKill = regexp.MustCompile(`^oom-kill:.*task_memcg=[^,]*pod([0-9a-f][0-9a-f_-]{31,35})[^,]*,task=(.*),pid=\d+`)

// OOMKill is the kernel's kill of a pod's process for lack of memory.
type OOMKill struct {
	PodUID, Process string
	// AtOwnLimit is false if the memory ran out above the pod: for all pods, or for the node.
	AtOwnLimit bool
}

// ParseOOMKill reads a line of the kernel's log.
func ParseOOMKill(line string) (_ OOMKill, is bool) {
	fields := oomKill.FindStringSubmatch(line)
	if fields == nil {
		return OOMKill{}, false
	}
	// The line names the cgroup whose limit was reached, if any, before the victim's.
	limited, _, _ := strings.Cut(line, "task_memcg=")
	return OOMKill{PodUID: strings.ReplaceAll(fields[1], "_", "-"), Process: fields[2], AtOwnLimit: strings.Contains(limited, fields[1])}, true
}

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
