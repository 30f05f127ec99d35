package runner

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

var mineFailed = fault(v1alpha2.ReasonScriptFailed, "", "script mine")

// newScriptNode returns a node that runs only the script "mine".
func newScriptNode(t *testing.T, text string) *node {
	n := newNode(t, v1alpha2.RunSpec{Scripts: []v1alpha2.ScriptName{"mine"}})
	n.addScript("mine", text)
	return n
}

func (n *node) addScript(name, text string) {
	n.write(n.path("/scripts/"+name), text)
	n.env.Scripts = ScriptsIn(n.path("/scripts"))
}

func (n *node) read(name string) string { return string(must(os.ReadFile(n.file(name)))) }

func (n *node) limitTo(size string) {
	n.assignment.Storage.HostPath.MaxSize = new(resource.MustParse(size))
}

// escapees starts children that leave the script's process group and ignore SIGTERM, and waits until they have.
const escapees = `
escape='trap "" TERM; echo $$ >>"$HOST_ROOT/pids"; exec sleep 600'
: >"$HOST_ROOT/pids"
sh -c "$escape" &
setsid sh -c "$escape" &
(setsid env -i HOST_ROOT="$HOST_ROOT" sh -c "$escape" >/dev/null 2>&1 &)
until [ "$(wc -l <"$HOST_ROOT/pids")" = 3 ]; do sleep 0.05; done
`

func (n *node) expectNoEscapees() {
	n.t.Helper()
	pids := strings.Fields(string(must(os.ReadFile(n.path("/pids")))))
	n.Expect(pids).To(HaveLen(3))
	for _, pid := range pids {
		n.Expect("/proc/" + pid).NotTo(BeADirectory())
	}
}

func TestScriptAloneTouchesNoDaemon(t *testing.T) {
	n := newScriptNode(t, `env -u PWD -u SHLVL -u _ >"$OUTPUT_DIR/env"; mkdir a; mktemp >a/b; echo out; echo err >&2`)
	kubelet, crio := n.startKubelet(daemonConfig{}), n.startCRIO(daemonConfig{})

	answer := n.run()

	n.expectFaults(append(answer.Failures, answer.Warnings...))
	n.Expect(answer.Outcome()).To(Equal(v1alpha2.OutcomeSucceeded))
	n.Expect(n.profiles()).To(ConsistOf("scripts/mine/env", "scripts/mine/a/b", "scripts/mine/stdout", "scripts/mine/stderr", "scripts/mine/exit-code"))
	n.Expect([]string{n.read("scripts/mine/stdout"), n.read("scripts/mine/stderr"), n.read("scripts/mine/exit-code")}).To(Equal([]string{"out\n", "err\n", "0\n"}))
	n.Expect(strings.Fields(n.read("scripts/mine/env"))).To(ConsistOf(
		"DURATION_SECONDS=1", "NODE_NAME=worker-1", "HOST_ROOT="+n.env.Host.Root,
		HavePrefix("OUTPUT_DIR=/"), HavePrefix("PATH="), HavePrefix("HOME="), HavePrefix("TMPDIR=")))
	n.Expect(n.manifest().Request.Scripts).To(Equal([]string{"mine"}))
	n.Expect(n.facts(artifact.After).Daemons).To(And(HaveKey(artifact.Kubelet), HaveKey(artifact.CRIO)))
	n.Expect(kubelet.requests).NotTo(Receive())
	n.Expect(crio.requests).NotTo(Receive())
}

func TestScriptsAsPeopleSaveThem(t *testing.T) {
	for name, text := range map[string]string{
		"CRLF and a BOM":           "\ufeff#!/bin/sh\r\nif true; then\r\n  echo hello\r\nfi\r\n",
		"CR alone":                 "#!/bin/sh\r# A comment.\recho hello\r",
		"CR alone and a last LF":   "# A comment.\recho hello\r\n",
		"CR below an LF":           "#!/bin/sh\n# A comment.\recho hello\r",
		"CRLF converted twice":     "echo \\\r\r\nhello\r\r\n",
		"a CR that is meant":       "#!/bin/sh\nprintf 'hel\\rlo\\n' | tr -d '\r'\n",
		"UTF-16":                   "\xff\xfe" + strings.Join(strings.Split("echo hello\r\n", ""), "\x00") + "\x00",
		"no shebang":               "[[ -n $BASH ]] && echo hello",
		"env":                      "#!/usr/bin/env bash\necho hello",
		"a blank first line":       "\n#! /bin/sh -e\necho hello",
		"another system's shell":   "#!/opt/homebrew/bin/bash\necho hello",
		"a trap that kills itself": "trap 'trap \"\" TERM; kill 0' EXIT; echo hello",
	} {
		t.Run(name, func(t *testing.T) {
			n := newScriptNode(t, text)
			n.expectFaults(n.run().Failures)
			n.Expect(n.read("scripts/mine/stdout")).To(Equal("hello\n"))
		})
	}
}

func TestBadScriptsCostNothingElse(t *testing.T) {
	n := newNode(t, v1alpha2.RunSpec{Targets: onlyRuntime, Profiles: onlyHeap, Scripts: []v1alpha2.ScriptName{"absent", "empty", "fails", "foreign", "good"}})
	n.startCRIO(daemonConfig{})
	n.addScript("empty", "\r\n")
	n.addScript("fails", "echo first >&2; echo no such disk >&2; exit 3")
	n.addScript("foreign", "#!/usr/bin/no-such-language\n")
	n.addScript("good", "echo fine >result")

	answer := n.run()

	n.Expect(answer.Outcome()).To(Equal(v1alpha2.OutcomePartial))
	n.expectFaults(answer.Failures,
		fault(v1alpha2.ReasonScriptFailed, "", "script empty", "script fails", "script foreign"),
		fault(v1alpha2.ReasonScriptNotFound, "", "script absent"))
	n.Expect(strings.Split(answer.Failures[0].Detail, "; ")).To(ConsistOf(
		"empty cannot run: it is empty", "fails exited with 3 (no such disk)",
		"foreign cannot run: its interpreter /usr/bin/no-such-language is not installed"))
	n.Expect(n.profiles()).To(ContainElements("crio-heap.pprof", "scripts/good/result"))
	n.Expect(n.read("scripts/fails/exit-code")).To(Equal("3\n"))
}

func TestScriptLeavesNoProcess(t *testing.T) {
	t.Run("when it ends", func(t *testing.T) {
		n := newScriptNode(t, escapees)
		n.Expect(n.run().Outcome()).To(Equal(v1alpha2.OutcomeSucceeded))
		n.expectNoEscapees()
	})
	t.Run("when it overruns", func(t *testing.T) {
		n := newScriptNode(t, "trap '' TERM; echo kept >early"+escapees+"sleep 600")
		n.allow(2*time.Second, "scripts")
		answer := n.run()
		n.expectFaults(answer.Failures, mineFailed)
		n.Expect(answer.Failures[0].Detail).To(ContainSubstring("still ran 2s after the duration"))
		n.Expect(n.read("scripts/mine/early") + n.read("scripts/mine/exit-code")).To(Equal("kept\n137\n"))
		n.expectNoEscapees()
	})
	t.Run("when the runner is stopped", func(t *testing.T) {
		n := newScriptNode(t, "trap 'echo kept >last; exit' TERM; echo kept >early"+escapees+`: >"$HOST_ROOT/ready"; wait`)
		n.assignment.Collection.Duration = seconds(600)
		answer, stop := n.runInBackground()
		n.Eventually(n.path, time.Minute).WithArguments("/ready").Should(BeARegularFile())
		stop()
		n.Expect(answer()).To(And(HaveField("Interrupted", true), HaveField("Failures", BeEmpty())))
		n.Expect(n.profiles()).To(ContainElements("scripts/mine/early", "scripts/mine/last"))
		n.expectNoEscapees()
	})
}

func TestScriptThatFloods(t *testing.T) {
	const quota = 4 << 20
	for name, c := range map[string]struct {
		flood, limit string
		bytes        int64
	}{
		"one file":      {"yes >big", "the limit is 4.0 MiB", quota},
		"many files":    {"for ((i = 0; ; i++)); do head -c 300000 /dev/zero >$i; done", "the limit is 4.0 MiB", quota},
		"a sparse file": {"truncate -s 3M a b", "the limit is 4.0 MiB", quota},
		"temp files":    {`yes >"$TMPDIR/big"`, "the limit is 4.0 MiB", 5},
		"empty files":   {"for ((i = 0; ; i++)); do : >$i; done", "the limit is 1000 files", 5},
		"stdout":        {"yes", "the limit for stdout is 512 KiB", 5 + quota/8},
		"stderr":        {"yes >&3", "the limit for stderr is 512 KiB", 5 + quota/8},
	} {
		t.Run(name, func(t *testing.T) {
			n := newScriptNode(t, "trap '' TERM PIPE XFSZ; echo kept >early"+escapees+"exec 3>&2 2>/dev/null; "+c.flood+"; sleep 600")
			n.limitTo("16Mi")
			n.allow(time.Minute, "scripts")

			answer := n.run()

			n.expectFaults(answer.Failures, mineFailed)
			n.Expect(answer.Failures[0].Detail).To(HaveSuffix(c.limit))
			n.Expect(n.read("scripts/mine/early")).To(Equal("kept\n"))
			var kept int64
			for _, file := range n.manifest().Files {
				if strings.HasPrefix(file.Path, "scripts/") && !strings.HasSuffix(file.Path, artifact.ScriptExitCode) {
					kept += file.Size
				}
			}
			n.Expect(kept).To(Equal(c.bytes))
			n.Expect(len(n.profiles())).To(BeNumerically("<=", 1000+3))
			n.expectNoEscapees()
		})
	}
}

func TestOddOutputIsMadePlain(t *testing.T) {
	n := newScriptNode(t, fmt.Sprintf(`
		for name in $'new\nline' $'new\tline' 'back\slash' $'\xff' .hidden stdout 'with space' ünï %s; do echo "own" >"$name"; done
		mkdir -p exit-code %[2]s && echo own >exit-code/file && echo own >%[2]s/deep
		ln "$HOST_ROOT/secret" hard; ln -s "$HOST_ROOT/secret" soft; ln -s "$HOST_ROOT" dir; mkfifo fifo
		echo own >setuid; chmod 4777 setuid`, strings.Repeat("x", 255), strings.Repeat("folder/", 60)))
	n.write(n.path("/secret"), "own\n")
	n.Expect(os.Chmod(n.path("/secret"), 0o644)).To(Succeed())

	answer := n.run()

	n.expectFaults(append(answer.Failures, answer.Warnings...))
	n.Expect(answer.Collected).To(Equal(13))
	n.Expect(n.profiles()).To(And(HaveLen(13+3), ContainElements("scripts/mine/with space", "scripts/mine/ünï")))
	n.Expect(n.read("scripts/mine/stdout")).To(BeEmpty())
	n.Expect(filepath.Walk(n.file(""), func(name string, info fs.FileInfo, err error) error {
		n.Expect(info.Mode()).To(BeElementOf(fs.ModeDir|0o700, fs.FileMode(0o600)), name)
		return err
	})).To(Succeed())
	n.Expect(must(os.Stat(n.path("/secret"))).Mode()).To(Equal(fs.FileMode(0o644)))
}
