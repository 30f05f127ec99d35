//go:build linux

package nodelogs

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/nodetest"
)

// Five minutes into a year, the last ten reach back into one that klog and the journal do not state.
var (
	now              = time.Date(2027, 1, 1, 0, 5, 0, 0, time.UTC)
	sixMinutesBefore = now.Add(-6 * time.Minute)
	nodeZone         = time.FixedZone("", -3600)
)

const klogError = "E1231 22:59:00.000000    812 pod_workers.go:1301] "

// fileCases have the text that is kept of each log, which is empty if none is.
var fileCases = []struct{ name, log, kept string }{
	{"klog", klogError + `"Error syncing pod"`, klogError + `"Error syncing pod"`},
	{"klog's information", `I1231 22:59:00.000000    812 kubelet.go:1] "error"`, ""},
	{"an old line", `E1231 22:54:00.000000    812 kubelet.go:1] "Failed"`, ""},
	{"klog's value of several lines", klogError + "\"Failed\" err=<\n\tone\n\ttwo\n > pod=\"a/b\"", klogError + `"Failed" err=< one two > pod="a/b"`},
	{"the same in information", "I1231 22:59:00.000000    812 prober.go:1] \"Probe failed\" output=<\n\tone\n >", ""},
	{"containerd", `time="2026-12-31T23:59:00Z" level=error msg="RunPodSandbox failed"`, `time="2026-12-31T23:59:00Z" level=error msg="RunPodSandbox failed"`},
	{"CRI-O", `time="2027-01-01 00:59:00.000000000+01:00" level=warning msg="slow"`, `time="2027-01-01 00:59:00.000000000+01:00" level=warning msg="slow"`},
	{"information that quotes a level", `time="2026-12-31T23:59:00Z" level=info msg="level=error"`, ""},
	{"a line from the future", `time="2030-12-31T23:59:00Z" level=error msg="forged"`, ""},
	{"logrus's JSON", `{"level":"error","msg":"x","time":"2026-12-31T23:59:00Z"}`, `{"level":"error","msg":"x","time":"2026-12-31T23:59:00Z"}`},
	{"klog's JSON", `{"ts":1798761540000.0,"msg":"Failed","err":"x"}`, `{"ts":1798761540000.0,"msg":"Failed","err":"x"}`},
	{"information in klog's JSON", `{"ts":1798761540000.0,"msg":"Started","v":0}`, ""},
	{"a crash, at the time of the line before", "I1231 22:59:00.000000    812 a.go:1] up\npanic: nil map\n\ngoroutine 1:\n\ta.go:2", "panic: nil map"},
	{"the rest of a line that was cut", "Error: half a line\n\tand more", ""},
	{"bytes that are no text", klogError + "\xff", klogError + "?"},
}

func TestADaemonsFile(t *testing.T) {
	for _, test := range fileCases {
		want := []census.Line{}
		if test.kept != "" {
			want = append(want, census.Line{Time: sixMinutesBefore, Text: test.kept})
		}
		NewWithT(t).Expect(parseFile(strings.NewReader(test.log+"\n"), nodeZone, now)).To(Equal(want), test.name)
	}
}

func TestAWorkloadsEnvironmentAndCommandsAreCutOut(t *testing.T) {
	for _, message := range []string{
		`"Unhandled Error" err="container &Container{Name:app,Env:[]EnvVar{EnvVar{Name:A,Value:hunter2,},},} start failed in pod shop/cart: x"`,
		"\"Unhandled Error\" err=<\n\tcontainer &Container{Args:[\n\thunter2\n\t],} start failed in pod shop/cart: x\n >",
		`"ExecSync cmd from runtime service failed" err="timeout" cmd=["sh","-c","a[0] hunter2"] pod="shop/cart"`,
		`"Exec lifecycle hook for Container in Pod failed" err="command 'sh -c hunter2' exited with 1: hunter2" execCommand=["sh","-c","hunter2"] containerName="app" pod="shop/cart"`,
		`"PreStop hook failed" err="command 'mysql -phunter2' exited with 1: denied for 'hunter2'" pod="shop/cart" podUID="u"`,
		`"Probe errored" err="command \"check hunter2\" timed out after 1s" pod="shop/cart"`,
		"\"Probe errored\" err=<\n\tcommand \"check\n\thunter2\" timed out after 1s\n > pod=\"shop/cart\"",
		`"Failed" probe="&Probe{ProbeHandler:ProbeHandler{Exec:&ExecAction{Command:[hunter2],},},} " pod="shop/cart"`,
		`"For shop/cart" err="container &Container{Env:hunter2` + strings.Repeat(" hunter2", maxMessage),
	} {
		NewWithT(t).Expect(parseFile(strings.NewReader(klogError+message+"\n"), nodeZone, now)).To(ConsistOf(
			HaveField("Text", And(ContainSubstring("shop/cart"), Not(ContainSubstring("hunter2"))))))
	}
}

const journal = `Jan 01 00:04:00.000000 node systemd[1]: Started kubelet.service.
Jan 01 00:03:00.000000 node systemd[1]: kubelet.service: Main process exited, code=killed, status=9/KILL
Dec 31 23:59:00.000000 node kubelet[812]:  > pod="a/b"
Dec 31 23:59:00.000000 node kubelet[812]:         reason: full
Dec 31 23:59:00.000000 node kubelet[812]: ` + klogError + `"Failed" err=<
Dec 31 23:58:00.000000 node kubelet[812]: I1231 22:58:00.000000    812 a.go:1] "Fine"
-- Boot 0123 --
Dec 31 23:00:00.000000 node kubelet[700]: E1231 22:00:00.000000    700 a.go:1] "Old"
`

func TestAJournal(t *testing.T) {
	NewWithT(t).Expect(parseJournal([]byte(journal), now)).To(Equal([]census.Line{
		{Time: sixMinutesBefore, Text: klogError + `"Failed" err=< reason: full > pod="a/b"`},
		{Time: now.Add(-2 * time.Minute), Text: "kubelet.service: Main process exited, code=killed, status=9/KILL"},
	}))
}

func TestTheKernelsRecords(t *testing.T) {
	for record, want := range map[string]string{
		"3,901,2500000,-;Out of memory; killed 7\n SUBSYSTEM=x\n": "2.5s Out of memory; killed 7",
		"6,902,1000,-,caller=T1;eth0: up\n":                       "1ms eth0: up",
		"11,903,1000,-;Out of memory, says a program\n":           "",
		"3,904;too few fields\n":                                  "",
	} {
		got := ""
		if sinceBoot, text, ok := parseRecord([]byte(record)); ok {
			got = fmt.Sprint(sinceBoot, " ", string(text))
		}
		if got != want {
			t.Errorf("%q gives %q, want %q", record, got, want)
		}
	}
}

func TestTheLimitsKeepTheNewestLinesAndBothEndsOfALongOne(t *testing.T) {
	var log strings.Builder
	for i := range 5 * census.MaxLines {
		fmt.Fprintln(&log, klogError, i)
	}
	fmt.Fprintln(&log, klogError, strings.Repeat("é", census.MaxLineLength), `pod="shop/cart"`)
	g, lines := NewWithT(t), nodetest.Must(parseFile(strings.NewReader(log.String()), nodeZone, now))
	g.Expect(lines).To(HaveLen(census.MaxLines))
	g.Expect(lines[0].Text).To(HaveSuffix(fmt.Sprint(" ", 4*census.MaxLines+1)))
	g.Expect(lines[len(lines)-1].Text).To(And(HavePrefix(klogError), ContainSubstring("é ... é"), HaveSuffix(`pod="shop/cart"`)))
}

func FuzzLogs(f *testing.F) {
	for _, test := range fileCases {
		f.Add(test.log)
	}
	f.Add(journal)
	f.Add("3,901,2500000,-;text\n")
	f.Add(klogError + strings.Repeat("é", census.MaxLineLength))
	f.Fuzz(func(t *testing.T, log string) {
		parseRecord([]byte(log))
		for _, line := range append(nodetest.Must(parseFile(strings.NewReader(log), nodeZone, now)), parseJournal([]byte(log), now)...) {
			if age := now.Sub(line.Time); len(line.Text) > census.MaxLineLength || !utf8.ValidString(line.Text) || age > census.LogAge || age < -clockSlack {
				t.Errorf("it keeps %q of %s", line.Text, line.Time)
			}
		}
	})
}
