package nodetest

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
)

// Must returns a value, and panics on an error. A node that cannot be made up leaves nothing to test.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Check panics on an error.
func Check(err error) { Must(0, err) }

// Write writes a file, and the folders above it.
func Write(name, content string) {
	Check(os.MkdirAll(filepath.Dir(name), 0o755))
	Check(os.WriteFile(name, []byte(content), 0o644))
}

// Append adds to the end of a file, which it creates if need be.
func Append(name, content string) {
	Check(os.MkdirAll(filepath.Dir(name), 0o755))
	file := Must(os.OpenFile(name, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644))
	Must(file.WriteString(content))
	Check(file.Close())
}

// Link makes a symbolic link, and the folders above it.
func Link(target, name string) {
	Check(os.MkdirAll(filepath.Dir(name), 0o755))
	Check(os.Symlink(target, name))
}

// Pod is a pod with a sandbox and one container, whose name is app.
type Pod struct {
	Namespace, Name             string
	UID, SandboxID, ContainerID string
}

// NewPod returns a pod whose IDs follow from its name.
func NewPod(namespace, name string) Pod {
	hash := func(part string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(namespace+"/"+name+part))) }
	uid := hash("")
	return Pod{
		Namespace: namespace, Name: name, SandboxID: hash("/sandbox"), ContainerID: hash("/app"),
		UID: fmt.Sprintf("%s-%s-%s-%s-%s", uid[:8], uid[8:12], uid[12:16], uid[16:20], uid[20:32]),
	}
}

// Log returns the path of the container's log, on a node whose files are at root.
func (p Pod) Log(root string) string {
	return filepath.Join(root, "var/log/pods", p.Namespace+"_"+p.Name+"_"+p.UID, "app/0.log")
}

// AddLogs makes the container's log and the link to it, as a kubelet does.
func (p Pod) AddLogs(root string) {
	Write(p.Log(root), "started\n")
	Link(p.Log("/"), filepath.Join(root, "var/log/containers", p.Name+"_"+p.Namespace+"_app-"+p.ContainerID+".log"))
}
