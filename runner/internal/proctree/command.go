//go:build linux

package proctree

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/runner/internal/cgroups"
	"github.com/nodeobs/node-observability-operator/runner/internal/kernfile"
	"github.com/nodeobs/node-observability-operator/runner/internal/stuck"
)

// maxCommands is the most command lines that are read.
const maxCommands = 4096

// memoryReads wait for a process's memory, which a stuck thread may have locked.
var memoryReads = stuck.Reads[int]{Patience: time.Second}

// Describe adds to the result of Changes each process's role, and what is read only of some.
func (s *Snapshot) Describe(changes []census.Process, daemons []int) {
	roles := s.Roles(daemons)
	var started []int
	for i, p := range s.Processes {
		c := &changes[i]
		c.Role, c.Files.Limit = roles[p.PID], s.FileLimit(p)
		if c.Role == census.RoleTool || p.state == 'D' {
			var buf [128]byte
			if function := string(kernfile.Read(folder(s.proc, p.PID)+"/wchan", buf[:])); function != "0" {
				c.WaitsIn = function
			}
		}
		if (c.Role == census.RoleDaemon || c.Role == census.RoleShim || c.Role == census.RoleTool) && len(started) < maxCommands {
			started = append(started, p.PID)
		}
	}

	pods := s.podsByContainer()
	commands := map[int]*census.Command{}
	for i, result := range stuck.Each(&memoryReads, started, func(pid int) *census.Command { return s.readCommand(s.Find(pid), roles[pid], pods) }) {
		if commands[started[i]] = result.Value; result.Hung {
			commands[started[i]] = &census.Command{Unreadable: true, ForPodUID: s.Find(started[i]).PodUID}
		}
	}
	for i, p := range s.Processes {
		if changes[i].Command = commands[p.PID]; changes[i].Command != nil && roles[p.PID] == census.RoleTool {
			s.inherit(p, commands)
		}
	}
}

// inherit gives a tool the pod and the CNI operation of the nearest ancestor that has them.
func (s *Snapshot) inherit(p *Process, commands map[int]*census.Command) {
	own := commands[p.PID]
	for depth := 0; depth < maxDepth; depth++ {
		if p = s.Find(p.Parent); p == nil || commands[p.PID] == nil {
			return
		}
		own.ForPodUID, own.CNI = cmp.Or(own.ForPodUID, commands[p.PID].ForPodUID), cmp.Or(own.CNI, commands[p.PID].CNI)
	}
}

func (s *Snapshot) podsByContainer() map[string]string {
	pods := map[string]string{}
	if s.Members != nil {
		for _, group := range s.Members.Groups {
			if owner := s.Members.Owner(group); owner.ContainerID != "" {
				pods[owner.ContainerID] = owner.PodUID
			}
		}
	}
	return pods
}

func (s *Snapshot) readCommand(p *Process, role census.Role, pods map[string]string) *census.Command {
	dir := folder(s.proc, p.PID)
	args := strings.Split(strings.TrimRight(string(kernfile.ReadAll(dir+"/cmdline", 16<<10)), "\x00"), "\x00")
	executable, _ := os.Readlink(dir + "/exe") // It may have ended.
	program, rest := programOf(strings.TrimSuffix(executable, " (deleted)"), args)
	c := &census.Command{Program: program, Args: safeArgs(rest)}
	if role == census.RoleDaemon {
		return c
	}
	c.ForPodUID = p.PodUID
	if role == census.RoleTool {
		// It may have become a workload since the snapshot, so its group is asked for after its arguments.
		if p.ContainerID != "" || strings.HasPrefix(p.Name, "runc:[") || s.Members.GroupNow(p.PID) != p.Group {
			if !slices.Equal(rest, []string{"init"}) {
				return &census.Command{ForPodUID: p.PodUID}
			}
			if !strings.Contains(c.Program, "runc") { // It runs from a copy that has no name.
				c.Program = args[0]
			}
			return c
		}
		call := cniCallIn(kernfile.ReadAll(dir+"/environ", 64<<10))
		c.CNI, c.ForPodUID = call.operation, cmp.Or(call.podUID, c.ForPodUID)
		// The executable's own path is where a link leads, so the path that it was called by counts too.
		c.IsPlugin = slices.Contains(call.folders, path.Dir(program)) || slices.Contains(call.folders, path.Dir(args[0]))
	}
	if c.ForPodUID = cmp.Or(c.ForPodUID, podNamedIn(rest, pods)); c.ForPodUID == "" {
		c.ForPodUID = podOfBundle(dir, role, rest)
	}
	return c
}

var (
	interpreters = regexp.MustCompile(`^((ba|da|a|k|z)?sh|busybox|python[0-9.]*|perl[0-9.]*|ruby[0-9.]*|node)$`)
	// These flags give an interpreter a program as text, and not as a file.
	shellTextFlags, otherTextFlags = regexp.MustCompile(`^-[a-zA-Z]*c`), regexp.MustCompile(`^(-[a-zA-Z]*?[ceEp]|--eval|--print)`)
	// shellOption is followed by its value, as in bash -euo pipefail.
	shellOption = regexp.MustCompile(`^-[a-z]*o$`)
)

// programOf returns the program, which for an interpreter is its script, and the arguments that follow.
func programOf(executable string, args []string) (program string, rest []string) {
	program, rest = cmp.Or(executable, args[0]), args[1:]
	if path.Base(program) == "busybox" && !interpreters.MatchString(path.Base(args[0])) {
		return args[0], rest // It acts as the program that it was called as.
	}
	if !interpreters.MatchString(path.Base(program)) {
		return program, rest
	}
	textFlags := otherTextFlags
	if strings.HasSuffix(program, "sh") || path.Base(program) == "busybox" {
		textFlags = shellTextFlags
	}
	for i, arg := range rest {
		switch {
		case textFlags.MatchString(arg):
			return program, append(rest[:i:i], textFlags.FindString(arg)) // The text of a program follows, which can hold anything.
		case strings.HasPrefix(arg, "-"):
		case i > 0 && shellOption.MatchString(rest[i-1]):
		default:
			return arg, rest[i+1:]
		}
	}
	return program, rest
}

// cniCall is what the runtime asks of a CNI plugin.
type cniCall struct {
	operation, podUID string
	// folders hold the plugins.
	folders []string
}

func cniCallIn(environment []byte) (call cniCall) {
	for variable := range bytes.SplitSeq(environment, []byte{0}) {
		switch name, value, _ := strings.Cut(string(variable), "="); name {
		case "CNI_COMMAND":
			if slices.Contains([]string{"ADD", "DEL", "CHECK", "GC", "STATUS", "VERSION"}, value) {
				call.operation = value
			}
		case "CNI_PATH":
			for folder := range strings.SplitSeq(value, ":") {
				call.folders = append(call.folders, path.Clean(folder))
			}
		case "CNI_ARGS":
			for pair := range strings.SplitSeq(value, ";") {
				if uid, ok := strings.CutPrefix(pair, "K8S_POD_UID="); ok && cgroups.IsUID(uid) {
					call.podUID = uid
				}
			}
		}
	}
	return call
}

// podNamedIn returns the pod whose container or whose folder some argument names.
func podNamedIn(args []string, pods map[string]string) string {
	for _, arg := range args {
		previous := ""
		for part := range strings.FieldsFuncSeq(arg, func(r rune) bool { return r == '/' || r == '=' }) {
			if previous == "pods" && cgroups.IsUID(part) {
				return part
			}
			if uid := pods[part]; uid != "" {
				return uid
			}
			previous = part
		}
	}
	return ""
}

// podOfBundle finds the pod of a container that has no cgroup yet, in the configuration that an OCI runtime is given.
func podOfBundle(procDir string, role census.Role, args []string) string {
	var bundle string
	if i := slices.IndexFunc(args, func(arg string) bool { return arg == "--bundle" || arg == "-b" }); i >= 0 && i+1 < len(args) && path.IsAbs(args[i+1]) {
		bundle = procDir + "/root" + args[i+1]
	} else if role == census.RoleShim {
		bundle = procDir + "/cwd"
	} else {
		return ""
	}
	var config struct {
		Linux struct {
			CgroupsPath string `json:"cgroupsPath"`
		} `json:"linux"`
	}
	if json.Unmarshal(kernfile.ReadAll(bundle+"/config.json", 1<<20), &config) != nil {
		return ""
	}
	for name := range strings.FieldsFuncSeq(config.Linux.CgroupsPath, func(r rune) bool { return r == '/' || r == ':' }) {
		if uid := cgroups.PodUID(name); uid != "" {
			return uid
		}
	}
	return ""
}
