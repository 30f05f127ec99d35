//go:build linux

package nodecpu

import (
	"os"
	"strconv"
	"time"
)

// A thread's timer slack is how late the kernel may end its sleeps.
//
// Each time that the sampler wakes, Go's monitor thread polls every 20 µs until it rests again. With the
// usual slack that is a fifth of the sampler's CPU, and nothing in the runner needs so fine a timer.
const usualTimerSlack, samplingTimerSlack = 50 * time.Microsecond, time.Millisecond

// setTimerSlack applies to every thread of this process, as Go does not say which is its monitor.
// Where the kernel refuses, sampling only costs more.
func setTimerSlack(slack time.Duration) {
	threads, _ := os.ReadDir("/proc/self/task")
	for _, thread := range threads {
		_ = os.WriteFile("/proc/"+thread.Name()+"/timerslack_ns", strconv.AppendInt(nil, slack.Nanoseconds(), 10), 0)
	}
}
