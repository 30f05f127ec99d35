package cli

import (
	"strings"
	"testing"

	"github.com/nodeobs/node-observability-operator/internal/cli/doctor"
)

func TestDoctorOnATerminalWrapsProseAndNoCommand(t *testing.T) {
	var out strings.Builder
	text := &doctorText{raw: &out, text: &out, colour: true, width: 60}
	link := &doctor.Link{Name: doctor.Nodes, Status: doctor.Broken, Findings: []*doctor.Finding{{
		Status: doctor.Broken, Reason: "DiskFull", Message: "There is not enough room on a, or on others.", Nodes: strings.Fields("a b c d e f"),
		Fix: "Look:", Commands: []string{"kubectl get nodes --selector=a-label-that-is-long-enough-to-pass=the-width"},
	}}}
	text.link(link)
	text.verdict(&doctor.Report{Status: doctor.Broken, BrokenAt: doctor.Nodes, Links: []*doctor.Link{link}})

	const want = `nodes      ^[1;31mBROKEN     ^[0mDiskFull: There is not enough room on
                      a, or on others.
                      On 6 nodes: a, b, c, d, e and more,
                      which -o json lists.
                      Look:

^[1m    kubectl get nodes --selector=a-label-that-is-long-enough-to-pass=the-width^[0m

^[1;31mBroken at nodes.^[0m Mend that, and run doctor again.
`
	if got := strings.ReplaceAll(out.String(), "\x1b", "^"); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}
