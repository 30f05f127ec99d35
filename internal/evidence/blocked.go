package evidence

import (
	"bytes"
	"cmp"
	"errors"
	"regexp"
	"strconv"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
)

// maxBlockedSize is the most that the runner writes of one list.
const maxBlockedSize = 4 << 20

// BlockedTask is a thread in uninterruptible sleep.
type BlockedTask struct {
	PID, TID int
	Name     string
	// WaitsIn is the kernel function that it sleeps in.
	WaitsIn string
	// Mount has the open file that it waits on. It is empty for any other wait.
	Mount string
}

// ReadBlockedTasks returns each list of blocked tasks that can be used, oldest first.
func ReadBlockedTasks(r *bundle.Reader) (lists [][]BlockedTask) {
	for n := 1; n <= artifact.DumpsPerDaemon; n++ {
		r.Load(artifact.BlockedTasksFile(n), maxBlockedSize, func(data []byte) error {
			tasks, err := ParseBlockedTasks(data)
			if err == nil {
				lists = append(lists, tasks)
			}
			return err
		})
	}
	return lists
}

var blockedTaskHeading = regexp.MustCompile(`(?m)^## pid (\d+) tid (\d+) (".*") waits in (\S+)$(?:\non a file of the mount (".*")$)?`)

// ParseBlockedTasks reads the heading that the runner writes above each task's kernel stack.
func ParseBlockedTasks(data []byte) (tasks []BlockedTask, _ error) {
	if !bytes.HasPrefix(data, []byte("# ")) {
		return nil, errors.New("it is not a list of blocked tasks")
	}
	for _, fields := range blockedTaskHeading.FindAllStringSubmatch(string(data), -1) {
		pid, pidErr := strconv.Atoi(fields[1])
		tid, tidErr := strconv.Atoi(fields[2])
		name, nameErr := strconv.Unquote(fields[3])
		mount, mountErr := strconv.Unquote(cmp.Or(fields[5], `""`))
		if err := errors.Join(pidErr, tidErr, nameErr, mountErr); err != nil {
			return nil, err
		}
		tasks = append(tasks, BlockedTask{PID: pid, TID: tid, Name: name, WaitsIn: fields[4], Mount: mount})
	}
	return tasks, nil
}
