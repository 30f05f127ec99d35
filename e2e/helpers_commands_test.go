package e2e_test

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// output returns a command's standard output. Its standard error goes into the error.
func output(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", cmd, err, &stderr)
	}
	return string(stdout), err
}

// mustRun is output for a command that must succeed.
func mustRun(cmd *exec.Cmd) string {
	GinkgoHelper()
	stdout, err := output(cmd)
	Expect(err).NotTo(HaveOccurred(), stdout)
	return stdout
}

// startInBackground starts a command. stop signals it and its children and waits for
// them; if the spec does not call it, they get SIGTERM when it ends.
func startInBackground(cmd *exec.Cmd) (stop func(syscall.Signal)) {
	GinkgoHelper()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Stdout, cmd.Stderr = GinkgoWriter, GinkgoWriter
	Expect(cmd.Start()).To(Succeed())
	var once sync.Once
	stop = func(signal syscall.Signal) {
		once.Do(func() {
			_ = syscall.Kill(-cmd.Process.Pid, signal)
			_ = cmd.Wait() // The signal is its error.
		})
	}
	DeferCleanup(stop, syscall.SIGTERM)
	return stop
}

// plainKubectl is kubectl with no flag added.
func plainKubectl(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, kubectlPath, args...)
}

// kubectlCommand works in the operator's namespace, unless args name another.
func kubectlCommand(ctx context.Context, args ...string) *exec.Cmd {
	return plainKubectl(ctx, append([]string{"--namespace=" + namespace}, args...)...)
}

// kubectl runs a kubectl command that must succeed.
func kubectl(ctx context.Context, args ...string) string {
	GinkgoHelper()
	return mustRun(kubectlCommand(ctx, args...))
}

// tryApply pipes one of the operator's objects into kubectl apply. spec is YAML on one line.
func tryApply(ctx context.Context, kind, name, spec string, flags ...string) error {
	cmd := kubectlCommand(ctx, append([]string{"apply", "--filename=-"}, flags...)...)
	cmd.Stdin = strings.NewReader(fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s}\nspec: %s\n", v1alpha2.GroupVersion, kind, name, spec))
	_, err := output(cmd)
	return err
}

// concurrently runs steps side by side, and returns when all have ended.
func concurrently(steps ...func()) {
	var running sync.WaitGroup
	for _, step := range steps {
		running.Go(func() {
			defer GinkgoRecover()
			step()
		})
	}
	running.Wait()
}
