package supervise

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

const callerVariable = "SUPERVISE_TEST_CALLER"

func shell(script string) Command {
	return Command{Args: []string{"/bin/sh", "-c", script}, Env: []string{"PATH=/usr/bin:/bin"}, Stdout: os.Stdout}
}

func TestMain(m *testing.M) {
	if script := os.Getenv(callerVariable); script != "" {
		_, _ = Run(context.Background(), shell(script))
		return
	}
	os.Exit(m.Run())
}

func TestKillingTheCallerEndsTheProgram(t *testing.T) {
	g := NewWithT(t)
	caller := exec.Command(os.Args[0])
	caller.Env = []string{callerVariable + `=setsid sh -c 'echo $$; exec sleep 600' & wait`}
	stdout, err := caller.StdoutPipe()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(caller.Start()).To(Succeed())
	pid, err := bufio.NewReader(stdout).ReadString('\n')
	g.Expect(err).NotTo(HaveOccurred())

	g.Expect(caller.Process.Kill()).To(Succeed())
	g.Expect(caller.Wait()).NotTo(Succeed())

	g.Eventually("/proc/"+strings.TrimSpace(pid), time.Minute).ShouldNot(BeADirectory())
}

func TestExitCodesAndNoLeak(t *testing.T) {
	g := NewWithT(t)
	descriptors := func() int {
		entries, _ := os.ReadDir("/proc/self/fd")
		return len(entries)
	}
	g.Expect(Run(t.Context(), shell("true"))).To(BeZero()) // Go opens its poller on first use.
	open, goroutines := descriptors(), runtime.NumGoroutine()

	for want, c := range map[int]Command{3: shell("sleep 600 & exit 3"), 137: shell("kill -KILL $$"), 127: {Args: []string{"/no/such/program"}}} {
		c.Stdout, c.Stderr = new(strings.Builder), new(strings.Builder)
		g.Expect(Run(t.Context(), c)).To(Equal(want))
	}

	g.Expect(descriptors()).To(Equal(open))
	for giveUp := time.Now().Add(time.Minute); runtime.NumGoroutine() > goroutines; runtime.Gosched() {
		g.Expect(time.Now()).To(BeTemporally("<", giveUp), "a goroutine is left")
	}
}
