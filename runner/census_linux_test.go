package runner

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"golang.org/x/sys/unix"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/nodetest"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/runner/internal/proctree"
	"github.com/nodeobs/node-observability-operator/runner/internal/statfs"
)

// The tests here are isolated, so the runner reads a real /proc and real mounts, and sees only the test's.

func init() {
	switch os.Args[0] {
	case "/opt/bin/s3fs":
		serveDeadFUSE(os.Args[1])
	case "/opt/bin/runner":
		var j job
		nodetest.Check(json.NewDecoder(os.Stdin).Decode(&j))
		n := node{env: Environment{
			Host: Host{Root: j.Root, Proc: "/proc"}, StorageDir: j.Dir, Kubelet: KubeletAccess{TokenFile: j.TokenFile}, Log: os.Stderr, tuning: defaultTuning(),
		}}
		n.env.tuning.rulesTimeout = time.Minute
		n.allow(time.Minute, artifact.CensusWorkloads.Name)
		nodetest.Check(json.NewEncoder(os.Stdout).Encode(Run(context.Background(), &j.Assignment, n.env)))
		os.Exit(0)
	}
}

// job is what a runner in a process of its own is told.
type job struct {
	Assignment           protocol.Assignment
	Root, Dir, TokenFile string
}

// runAsProcess returns once the runner's process has ended.
func (n *node) runAsProcess() (answer protocol.Answer) {
	cmd := exec.Command(nodetest.Named(nodetest.Self, "runner"))
	cmd.Stdin = bytes.NewReader(must(json.Marshal(job{n.assignment, n.env.Host.Root, n.env.StorageDir, n.env.Kubelet.TokenFile})))
	cmd.Stderr = os.Stderr
	n.Expect(json.Unmarshal(must(cmd.Output()), &answer)).To(Succeed())
	return answer
}

// startReady starts a command that ends with the test's namespace, and returns the first line that it prints.
func startReady(cmd *exec.Cmd) string {
	stdout := must(cmd.StdoutPipe())
	cmd.Stderr = os.Stderr
	nodetest.Check(cmd.Start())
	return strings.TrimSpace(must(bufio.NewReader(stdout).ReadString('\n')))
}

// serveDeadFUSE mounts a file system, and then reads each request and answers none. That is the worst
// case, as not even SIGKILL frees a caller whose request was read.
func serveDeadFUSE(point string) {
	device := must(unix.Open("/dev/fuse", unix.O_RDWR, 0))
	nodetest.Check(os.MkdirAll(point, 0o755))
	nodetest.Check(unix.Mount("bucket", point, "fuse.s3fs", 0, fmt.Sprintf("fd=%d,rootmode=40000,user_id=0,group_id=0", device)))
	request := make([]byte, 1<<20)
	must(unix.Read(device, request))
	// This answers the kernel's greeting with fuse_out_header and fuse_init_out.
	must(unix.Write(device, must(binary.Append(nil, binary.NativeEndian, struct {
		Length, Error uint32
		Request       uint64
		Major, Minor  uint32
		_             [56]byte
	}{Length: 80, Request: binary.NativeEndian.Uint64(request[8:]), Major: 7, Minor: 31}))))
	fmt.Println("mounted")
	for {
		_, _ = unix.Read(device, request) // It only takes them.
	}
}

func TestAMountThatNeverAnswersIsNamedAndTheRunnerEnds(t *testing.T) {
	if !nodetest.Isolate(t) {
		return
	}
	device, err := os.OpenFile("/dev/fuse", os.O_RDWR, 0)
	if err != nil {
		t.Skip("This machine has no FUSE:", err)
	}
	device.Close()
	n := newNode(t, v1alpha2.RunSpec{Profiles: onlyCensus})
	n.startKubelet(daemonConfig{})
	server := exec.Command(nodetest.Named(nodetest.Self, "s3fs"), "/mnt/archive")
	startReady(server)
	probers := func() (count int) {
		for _, p := range proctree.Take("/proc", nil).Processes {
			if p.Name == statfs.ProberName {
				count++
			}
		}
		return count
	}

	// However many runs there are, only two leave a process behind.
	for run, left := range []int{1, 2, 2} {
		n.assignment.Run.Name = fmt.Sprint("run-", run)
		answer := n.runAsProcess()
		n.Expect(answer.Causes).To(ConsistOf(And(HaveField("Kind", "DeadMount"), HaveField("Culprit.Name", "/mnt/archive"))))
		var file census.FileSystems
		n.readCensus(artifact.CensusFileSystems, &file)
		n.Expect(file.FileSystems).To(ConsistOf(
			And(HaveField("Path", "/"), HaveField("Hung", false)),
			// Only a newer kernel tells who the server is.
			And(HaveField("Path", "/mnt/archive"), HaveField("Hung", true), HaveField("ServerPID", BeElementOf(0, server.Process.Pid)))))
		n.Expect(probers()).To(Equal(left))
	}

	n.Expect(server.Process.Kill()).To(Succeed())
	n.Eventually(probers, time.Minute).Should(BeZero())
	n.assignment.Run.Name = "without-a-server"
	n.Expect(n.runAsProcess().Causes).To(ConsistOf(HaveField("Message", ContainSubstring("not connected"))))
}

func TestNoFileHoldsAWorkloadsSecret(t *testing.T) {
	if !nodetest.Isolate(t) {
		return
	}
	const secret = "hunter2"
	n, cart := newNode(t, v1alpha2.RunSpec{Profiles: onlyCensus}), nodetest.NewPod("shop", "cart")
	n.startKubelet(daemonConfig{Pods: fmt.Sprintf(`{"metadata": {"uid": %q, "name": "cart", "annotations": {"a": %[2]q}}, "spec": {"containers": [
		{"name": "app", "args": [%[2]q], "env": [{"name": "A", "value": %[2]q}], "livenessProbe": {"exec": {"command": [%[2]q]}}}]}}`, cart.UID, secret),
	}, "--node-ip=10.0.0.7", "--token="+secret)
	nodetest.Write(n.path("/var/log/kubelet.log"), "E"+time.Now().UTC().Format("0102 15:04:05.000000")+` 7 a.go:1] "ExecSync failed" cmd=["`+secret+`"]`+"\n")
	n.cgroups.AddPod(cart, nodetest.Figures{})
	cart.AddLogs(n.env.Host.Root)
	nodetest.Append(cart.Log(n.env.Host.Root), secret)

	// The workload and the shim above it both have the secret in their arguments and their environment.
	shim := exec.Command(nodetest.Named("/bin/sh", "containerd-shim"), "-c", `"$0" -c 'echo $$; sleep 600; :' `+secret+"; :", nodetest.Named("/bin/sh", "cart-server"))
	shim.Env = append(os.Environ(), "PASSWORD="+secret)
	workload := must(strconv.Atoi(startReady(shim)))
	n.cgroups.Join(n.cgroups.ContainerGroup(cart, cart.ContainerID), workload)

	answer := n.runAsProcess()

	n.expectFaults(answer.Failures)
	stored := string(must(json.Marshal(answer)))
	for _, file := range append(n.manifest().Files, artifact.File{Path: artifact.ManifestFile}) {
		stored += string(must(os.ReadFile(n.file(file.Path))))
	}
	n.Expect(stored).NotTo(Or(ContainSubstring(secret), ContainSubstring(testToken)))
	for _, beside := range []string{`"name":"cart-server"`, `"role":"Shim"`, "--node-ip=10.0.0.7", `"type":"exec"`, "ExecSync failed"} {
		n.Expect(stored).To(ContainSubstring(beside))
	}
}
