package supervisor

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

// There is one test, because a process can hold only one supervisor.
func TestSupervisor(t *testing.T) {
	g, ctx := NewWithT(t), t.Context()
	g.SetDefaultEventuallyTimeout(30 * time.Second)
	dir := filepath.Join(t.TempDir(), strings.Repeat("too long for a socket ", 10))
	g.Expect(os.Mkdir(dir, 0o700)).To(Succeed())
	client := Client{Socket: filepath.Join(dir, "init.sock")}
	_, err := client.PID()
	g.Expect(err).To(MatchError(os.ErrNotExist))

	go func() { t.Error(Serve(client.Socket)) }()
	g.Eventually(client.PID).Should(Equal(os.Getpid()))

	log := func(name string) func() ([]byte, error) {
		return func() ([]byte, error) { return os.ReadFile(filepath.Join(dir, name)) }
	}
	start := func(name, onTerm string) {
		script := "trap '" + onTerm + "' TERM; echo up; while :; do sleep 0.05; done"
		g.Expect(client.Start(ctx, Daemon{
			Name: name, Command: []string{"/bin/sh", "-c", script}, Env: os.Environ(), Log: filepath.Join(dir, name),
		})).To(Succeed())
		g.Eventually(log(name)).Should(BeEquivalentTo("up\n"))
	}
	start("polite", "echo bye; exit")
	start("polite", "echo twice; exit")
	start("stubborn", "")
	g.Expect(client.Running(ctx)).To(Equal([]string{"polite", "stubborn"}))

	g.Expect(client.Signal(ctx, "polite", syscall.SIGSTOP)).To(Succeed())
	g.Expect(client.Stop(ctx, "polite", time.Minute)).To(Succeed())
	g.Expect(log("polite")()).To(BeEquivalentTo("up\nbye\n"))

	g.Expect(client.Stop(ctx, "stubborn", 10*time.Millisecond)).To(Succeed())
	g.Expect(client.Running(ctx)).To(BeEmpty())
	g.Expect(client.Stop(ctx, "stubborn", 0)).To(Succeed())
	g.Expect(client.Signal(ctx, "stubborn", syscall.SIGCONT)).To(MatchError("stubborn is not running"))
}
