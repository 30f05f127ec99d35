package scrub

import (
	"slices"
	"strings"
	"testing"
)

func TestContinuations(t *testing.T) {
	const klog, same = "E1229 15:08:00.062177     335 a.go:1] ", ""
	// Each line is beside what it becomes, oldest first.
	for name, lines := range map[string][][2]string{
		"a spec in klog's form": {
			{klog + `"Unhandled Error" err=<`, same},
			{"\tcontainer &Container{Name:app,Command:[sh -c cd", Removed},
			{"\tmysql -uroot -phunter2 ledger", Removed},
			{"        as journalctl prints it", Removed},
			{"\t],} start failed in pod a_b(1): ErrImagePull", Removed + "} start failed in pod a_b(1): ErrImagePull"},
			{` > logger="UnhandledError"`, same},
		},
		"an older kubelet's spec, and then a crash": {
			{klog + "container &Container{Name:app,Command:[sh -c cd", same},
			{"mysql -phunter2", Removed},
			{"],} start failed in pod a_b(1)", Removed + "} start failed in pod a_b(1)"},
			{"panic: oh", same},
			{"main.main()", same},
			{"\tcmd/kubelet/kubelet.go:36 +0x1d", same},
		},
		"a spec with no end":  {{klog + "&Container{Name:app", same}, {"hunter2", Removed}, {klog + "next", same}, {"Error: oh", same}},
		"a spec on one line":  {{klog + "&Container{Name:app,} start failed in pod a", same}, {"Error: oh", same}},
		"an older command":    {{klog + `"ExecSync failed" cmd=[sh -c cd`, same}, {"hunter2]", Removed}},
		"a log that is cut":   {{"hunter2", Removed}, {"} start failed in pod a", Removed + "} start failed in pod a"}, {klog + "next", same}},
		"cut in klog's lines": {{"\thunter2", Removed}, {" >", same}},
	} {
		for _, prefix := range []string{"", "Dec 29 15:08:00.062177 vm kubelet[335]: "} {
			var log, want strings.Builder
			for _, line := range slices.Backward(lines) {
				log.WriteString(prefix + line[0] + "\n")
				if line[1] == same {
					line[1] = line[0]
				}
				want.WriteString(prefix + line[1] + "\n")
			}
			if got := string(taught(nil).WithoutContinuations([]byte(log.String()))); got != want.String() {
				t.Errorf("%s became\n%s", name, got)
			}
		}
	}
}
