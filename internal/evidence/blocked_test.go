package evidence

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestParseBlockedTasks(t *testing.T) {
	g := NewWithT(t)
	g.Expect(ParseBlockedTasks([]byte("# 12:00\n## pid 7 tid 8 \"a\\n\\\" waits in b\" waits in fuse_lookup\n[<0>] fuse_lookup+0x1\n"))).To(
		ConsistOf(BlockedTask{PID: 7, TID: 8, Name: "a\n\" waits in b", WaitsIn: "fuse_lookup"}))
	g.Expect(ParseBlockedTasks([]byte("# 12:00\n"))).To(BeEmpty())
	g.Expect(ParseBlockedTasks([]byte("<html>"))).Error().To(MatchError("it is not a list of blocked tasks"))
}
