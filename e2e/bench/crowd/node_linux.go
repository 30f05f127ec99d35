package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nodeobs/node-observability-operator/internal/nodetest"
)

var cgroups = nodetest.Cgroups{Root: "/sys/fs/cgroup", Version: 2, Systemd: true}

const runtimeGroup = "/system.slice/containerd.service"

func podNumber(i int) nodetest.Pod {
	return nodetest.NewPod(fmt.Sprint("team-", i%10), fmt.Sprintf("service%c%c-6f7d8c9b5-x2k4q", 'a'+i/26%26, 'a'+i%26))
}

// populate starts the daemons and the pods. They end with this process, which is the first of its namespace.
func populate(pods, processes, programs int) {
	nodetest.Write("/dev/kmsg", "")
	for i := range 40 {
		cgroups.Set(fmt.Sprint("/system.slice/unit-", i, ".service"), nodetest.Figures{})
	}
	for _, name := range []string{"kubelet", "containerd"} {
		cmd := exec.Command(nodetest.Named(nodetest.Self, name), fmt.Sprint("-pods=", pods))
		cmd.Stderr = writeLog("/var/log/" + name + ".log")
		start(cmd)
		cgroups.Set("/system.slice/"+name+".service", nodetest.Figures{})
		cgroups.Join("/system.slice/"+name+".service", cmd.Process.Pid)
	}
	for i := range programs {
		nodetest.Named(nodetest.Must(exec.LookPath("sleep")), fmt.Sprint("program-", i))
	}
	descriptors := openDescriptors()
	for i := range pods {
		addPod(podNumber(i), processes/pods, programs, descriptors)
	}
}

// start returns the first line that a command prints, which says that it is ready.
func start(cmd *exec.Cmd) string {
	stdout := nodetest.Must(cmd.StdoutPipe())
	nodetest.Check(cmd.Start())
	return nodetest.Must(bufio.NewReader(stdout).ReadString('\n'))
}

// openDescriptors returns the 7 files and 6 sockets that each process holds besides its standard three.
func openDescriptors() (files []*os.File) {
	for range 7 {
		files = append(files, nodetest.Must(os.Open(nodetest.Self)))
	}
	for range 6 {
		files = append(files, os.NewFile(uintptr(nodetest.Must(unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0))), "socket"))
	}
	return files
}

// addPod makes a pod of so many processes: a shim, a sandbox, and the rest in its container, which run so many programs.
func addPod(p nodetest.Pod, processes, programs int, descriptors []*os.File) {
	cgroups.AddPod(p, nodetest.Figures{CPURequest: 100, Memory: 50 << 20, Tasks: processes})
	p.AddLogs("/")
	volumes := "/var/lib/kubelet/pods/" + p.UID + "/volumes/"
	for i := range 100 {
		nodetest.Write(fmt.Sprint(volumes, "kubernetes.io~empty-dir/cache/", i), "")
	}
	nodetest.Mount("tmpfs", volumes+"kubernetes.io~projected/kube-api-access", "")
	nodetest.Mount("tmpfs", "/run/containerd/sandboxes/"+p.SandboxID+"/shm", "")
	for _, id := range []string{p.SandboxID, p.ContainerID} {
		nodetest.Mount("ramfs", "/run/containerd/k8s.io/"+id+"/rootfs", "") // Like an overlay, it is counted and not asked.
	}

	const script = `while [ $((n += 1)) -lt "$1" ]; do "/opt/bin/program-$((n % $2))" 3600 & pids="$pids $!"; done; echo $pids; wait`
	shim := exec.Command(nodetest.Named("/bin/sh", "containerd-shim-runc-v2"), "-c", script, "shim", strconv.Itoa(processes), strconv.Itoa(programs))
	shim.ExtraFiles = descriptors
	for i, pid := range strings.Fields(start(shim)) {
		id := p.ContainerID
		if i == 0 {
			id = p.SandboxID
		}
		cgroups.Join(cgroups.ContainerGroup(p, id), nodetest.Must(strconv.Atoi(pid)))
	}
	cgroups.Join(runtimeGroup, shim.Process.Pid)
}
