// Command crowd makes up a node with many pods and processes, in namespaces of its own, and measures
// the runner on it. For each argument after "--", a set of flags, it runs "runner collect", and prints what that cost as JSON.
// With -agent it does so for "runner agent".
//
// The processes, their /proc and the mounts are real. The cgroups are plain files, and the daemons are stand-ins.
package main

import (
	"encoding/json"
	"flag"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/nodeobs/node-observability-operator/internal/nodetest"
)

var (
	pods      = flag.Int("pods", 100, "how many pods there are")
	processes = flag.Int("processes", 2000, "how many processes the pods and their shims have together")
	programs  = flag.Int("programs", 4, "how many programs the processes of one container run")
	runner    = flag.String("runner", "", "the path of the program runner")
	agentTime = flag.Duration("agent", 0, "for how long to measure an agent")
)

// result is one run.
type result struct {
	CPUSeconds float64
	// PeakRSS is in bytes.
	PeakRSS int64
	// Census has the content of the census's files, by their paths in the node's folder.
	Census map[string][]byte
}

func main() {
	flag.Parse()
	switch name := filepath.Base(os.Args[0]); {
	case name == "kubelet":
		serveKubelet(*pods)
	case name == "containerd":
		serveContainerd()
	case os.Getpid() != 1:
		root := nodetest.Must(os.MkdirTemp("", "crowd"))
		cmd := nodetest.Isolated(exec.Command(nodetest.Must(os.Executable()), os.Args[1:]...), root)
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		err := cmd.Run()
		nodetest.Check(os.Remove(root))
		if err != nil {
			log.Fatal(err)
		}
	default:
		nodetest.Enter(*runner)
		populate(*pods, *processes, *programs)
		if *agentTime > 0 {
			nodetest.Check(json.NewEncoder(os.Stdout).Encode(measureAgent(*agentTime)))
		}
		for _, flags := range flag.Args() {
			nodetest.Check(json.NewEncoder(os.Stdout).Encode(measure(strings.Fields(flags))))
		}
	}
}

func measure(flags []string) result {
	dir := nodetest.Must(os.MkdirTemp("", "run"))
	defer os.RemoveAll(dir)
	cmd := exec.Command("/opt/bin/"+filepath.Base(*runner), append([]string{"collect", "--node=crowded", "--kubelet=" + kubeletAddress, "--dir=" + dir}, flags...)...)
	var logged strings.Builder
	cmd.Stderr = &logged
	folder, err := cmd.Output()
	if err != nil || strings.Contains(logged.String(), "Cannot look for causes") {
		log.Panicf("%s: %v\n%s", cmd, err, &logged)
	}
	ended := cmd.ProcessState
	r := result{CPUSeconds: (ended.UserTime() + ended.SystemTime()).Seconds(), PeakRSS: ended.SysUsage().(*syscall.Rusage).Maxrss << 10, Census: map[string][]byte{}}
	for _, name := range nodetest.Must(filepath.Glob(strings.TrimSpace(string(folder)) + "/census/*")) {
		r.Census["census/"+filepath.Base(name)] = nodetest.Must(os.ReadFile(name))
	}
	return r
}
