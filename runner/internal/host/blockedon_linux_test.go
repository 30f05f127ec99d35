package host

import (
	"fmt"
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/sys/unix"

	"github.com/nodeobs/node-observability-operator/internal/nodetest"
)

func TestABlockedTaskNamesTheMountOfItsFile(t *testing.T) {
	proc, file := t.TempDir(), t.TempDir()+"/tenants-name"
	nodetest.Write(file, "")
	var stat unix.Stat_t
	nodetest.Check(unix.Stat(file, &stat))
	device := fmt.Sprintf("%d:%d", unix.Major(stat.Dev), unix.Minor(stat.Dev))
	nodetest.Write(proc+"/1/mountinfo", "2 1 "+device+" / /var/lib/kubelet/bound rw - ext4 /dev/sdb rw\n3 1 "+device+" / /data rw - ext4 /dev/sdb rw\n")
	for pid, call := range map[int]int{7: unix.SYS_WRITE, 8: unix.SYS_FUTEX} {
		task := fmt.Sprintf("%s/%d/task/%[2]d", proc, pid)
		nodetest.Write(task+"/status", "Name:\tdb\nState:\tD (disk sleep)\n")
		nodetest.Write(task+"/wchan", "io_schedule")
		nodetest.Write(task+"/stack", "the stack\n")
		nodetest.Write(task+"/syscall", fmt.Sprintf("%d 0x11 0x7f00 0x6 0x0 0x0 0x0 0x7ffd 0x4010\n", call))
		nodetest.Check(os.Mkdir(task+"/fd", 0o755))
		nodetest.Check(os.Symlink(file, task+"/fd/17"))
	}

	var list strings.Builder
	nodetest.Check(Host{Root: "/", Proc: proc}.WriteBlockedTasks(t.Context(), &list))

	NewWithT(t).Expect(list.String()).To(HaveSuffix(`
## pid 7 tid 7 "db" waits in io_schedule
on a file of the mount "/data"
the stack

## pid 8 tid 8 "db" waits in io_schedule
the stack
`))
}
