//go:build linux

package proctree

import (
	"slices"
	"strings"

	"github.com/nodeobs/node-observability-operator/runner/internal/cgroups"
)

// The limits on what is kept of one command line.
const (
	maxArgs      = 32
	maxArgLength = 256
)

// secretWords mark a flag or an option whose value may be a secret.
var secretWords = []string{"token", "secret", "pass", "pwd", "key", "credential", "auth", "bearer", "datastore", "cookie", "signature"}

// secretFlags are short for a token, a password and a variable.
var secretFlags = []string{"-t", "-p", "-e", "--env"}

// safeArgs returns the arguments that may be stored.
func safeArgs(args []string) (safe []string) {
	for i := 0; i < len(args) && len(safe) < maxArgs; i++ {
		switch arg := args[i]; {
		case arg == "exec":
			// What follows is a workload's command and environment, around the ID of its container.
			safe = append(safe, arg)
			if id := slices.IndexFunc(args[i:], cgroups.IsContainerID); id >= 0 {
				safe = append(safe, args[i+id])
			}
			return safe
		case arg == "--": // Another program's command line follows.
			return safe
		case arg == "-t" && i+1 < len(args) && isFileSystemType(args[i+1]):
			safe = append(safe, arg)
		case slices.Contains(secretFlags, arg):
			i++ // The next one is its value.
		case slices.ContainsFunc(secretFlags, func(flag string) bool { return strings.HasPrefix(arg, flag+"=") }):
		case !maybeSecret(arg):
			if len(arg) <= maxArgLength {
				safe = append(safe, arg)
			}
		case strings.ContainsAny(arg, "=:"): // It holds its own value.
		case !strings.HasPrefix(arg, "-"):
			// It names a setting whose value may come anywhere later, as in iscsiadm -n node.session.auth.password -v VALUE.
			return safe
		case i+1 < len(args) && !strings.HasPrefix(args[i+1], "--"):
			i++ // The next one is its value.
		}
	}
	return safe
}

func maybeSecret(arg string) bool {
	if path := strings.HasPrefix(arg, "/") && !strings.ContainsAny(arg, "=,@ "); path {
		return false
	}
	if _, address, isURL := strings.Cut(arg, "://"); isURL && strings.ContainsAny(address, "@?") {
		return true
	}
	arg = strings.ToLower(arg)
	return slices.ContainsFunc(secretWords, func(word string) bool { return strings.Contains(arg, word) })
}

// isFileSystemType recognises what mount and iptables have after -t, where k3s has its token.
func isFileSystemType(arg string) bool {
	return strings.HasPrefix(arg, "fuse") || slices.Contains([]string{
		"nfs", "nfs4", "cifs", "ceph", "glusterfs", "lustre", "tmpfs", "ext4", "xfs", "btrfs", "overlay", "nat", "filter", "mangle", "raw",
	}, arg)
}
