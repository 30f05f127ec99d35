package nodetest

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// rootVariable holds the empty folder that becomes the root of an isolated process.
const rootVariable = "NODETEST_ROOT"

// Self is this executable, as a process sees it after Enter.
const Self = "/opt/bin/self"

// Isolated makes a command the first process of new PID, mount and network namespaces, so that all
// that it starts and mounts ends with it. It must call Enter. root is an empty folder.
func Isolated(cmd *exec.Cmd, root string) *exec.Cmd {
	cmd.Env = append(os.Environ(), rootVariable+"="+root, "TMPDIR=/tmp")
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWNS | unix.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	return cmd
}

// Isolate runs a top-level test again as an Isolated process, and reports whether this is that one.
// If it is not, the test has passed, failed or been skipped, and must return.
func Isolate(t *testing.T) bool {
	t.Helper()
	if os.Getenv(rootVariable) != "" {
		Enter()
		return true
	}
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	output, err := Isolated(exec.CommandContext(ctx, Must(os.Executable()), "-test.v", "-test.run=^"+t.Name()+"$"), t.TempDir()).CombinedOutput()
	switch {
	case errors.Is(err, syscall.EPERM):
		t.Skip("It takes root to make namespaces.")
	case bytes.Contains(output, []byte("--- SKIP: "+t.Name()+" ")):
		t.Skipf("%s", output)
	case err != nil || !bytes.Contains(output, []byte("--- PASS: "+t.Name()+" ")):
		t.Fatalf("%v\n%s", err, output)
	}
	return false
}

// Enter gives an Isolated process a root in memory. Of the machine's files it keeps only the
// system's programs, read-only, and in /opt/bin itself and the given ones.
func Enter(programs ...string) {
	refuseUnlessIsolated()
	root := os.Getenv(rootVariable)
	Check(unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
	Mount("tmpfs", root, "")
	Mount("proc", root+"/proc", "")
	for _, folder := range []string{"/usr", "/bin", "/lib", "/lib64"} {
		if _, err := os.Stat(folder); err == nil {
			Check(os.Mkdir(root+folder, 0o755))
			bind(folder, root+folder)
			Check(unix.Mount("", root+folder, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, ""))
		}
	}
	files := map[string]string{Self: Must(os.Executable()), "/dev/null": "/dev/null", "/dev/fuse": "/dev/fuse"}
	for _, program := range programs {
		files["/opt/bin/"+filepath.Base(program)] = program
	}
	for inside, outside := range files {
		if _, err := os.Stat(outside); err == nil {
			Write(root+inside, "")
			bind(outside, root+inside)
		}
	}
	Check(os.Mkdir(root+"/tmp", 0o777))
	Check(os.Chdir(root))
	Check(unix.PivotRoot(".", "."))
	Check(unix.Unmount(".", unix.MNT_DETACH))
	Check(os.Chdir("/"))
	Check(netlink.LinkSetUp(Must(netlink.LinkByName("lo"))))
}

func refuseUnlessIsolated() {
	if os.Getenv(rootVariable) == "" || os.Getpid() != 1 {
		panic("this process is not isolated, and would change the machine's mounts")
	}
}

// Mount makes a folder, and mounts a new file system on it.
func Mount(kind, point, options string) {
	refuseUnlessIsolated()
	Check(os.MkdirAll(point, 0o755))
	Check(unix.Mount(kind, point, kind, 0, options))
}

func bind(source, target string) { Check(unix.Mount(source, target, "", unix.MS_BIND, "")) }

// Named returns a path that starts a program under another name, which its process then has. It is for after Enter.
func Named(program, name string) string {
	link := "/opt/bin/" + name
	if _, err := os.Lstat(link); err != nil {
		Link(program, link)
	}
	return link
}
