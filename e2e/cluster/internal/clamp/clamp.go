// Package clamp stands between CRI-O and runc, and trims each container's
// demands to what a node can grant.
//
// A sandboxed machine may lack CAP_SYS_RESOURCE and the hugetlb controller.
// containerd has settings for that. CRI-O asks for both regardless.
package clamp

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

// Exec trims the files that runc's args name, then becomes runc.
func Exec(runc string, args []string) error {
	held, err := unix.PrctlRetInt(unix.PR_CAPBSET_READ, unix.CAP_SYS_RESOURCE, 0, 0, 0)
	if err != nil {
		return err
	}
	if err := (limits{sysResource: held == 1}).apply(args); err != nil {
		return err
	}
	return unix.Exec(runc, append([]string{runc}, args...), os.Environ())
}

type limits struct {
	sysResource bool
}

func (l limits) apply(args []string) error {
	for i := 1; i < len(args); i++ {
		switch args[i-1] {
		case "--bundle":
			return edit(filepath.Join(args[i], "config.json"), l.trimContainer)
		case "--process":
			return edit(args[i], l.trimProcess)
		}
	}
	return nil
}

func (l limits) trimContainer(spec *specs.Spec) {
	if spec.Linux != nil && spec.Linux.Resources != nil {
		spec.Linux.Resources.HugepageLimits = nil
	}
	if spec.Process != nil {
		l.trimProcess(spec.Process)
	}
}

func (l limits) trimProcess(process *specs.Process) {
	if l.sysResource {
		return
	}
	// Lowering the score takes the capability. Unset, it is inherited.
	if process.OOMScoreAdj != nil && *process.OOMScoreAdj <= 0 {
		process.OOMScoreAdj = nil
	}
	if c := process.Capabilities; c != nil {
		for _, set := range []*[]string{&c.Bounding, &c.Effective, &c.Inheritable, &c.Permitted, &c.Ambient} {
			*set = slices.DeleteFunc(*set, func(name string) bool { return name == "CAP_SYS_RESOURCE" })
		}
	}
}

func edit[T any](path string, change func(*T)) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var value T
	if err := json.Unmarshal(data, &value); err != nil {
		return err
	}
	change(&value)
	if data, err = json.Marshal(value); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}
