//go:build bench

package bench_test

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// usage is what a process has cost so far.
type usage struct {
	// RSS and PeakRSS are in bytes.
	RSS, PeakRSS int64
	// CPU is user and system time, in steps of a clockTick, without that of children.
	CPU time.Duration
}

// clockTick is the unit of the times in /proc, on every architecture that Go supports.
const clockTick = 10 * time.Millisecond

// usageOf reads a living process.
func usageOf(pid int) usage {
	GinkgoHelper()
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	Expect(err).NotTo(HaveOccurred())
	// The second field is the program's name, which may hold spaces and brackets.
	fromThird := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	user, system := integer(fromThird[11]), integer(fromThird[12])

	status := fmt.Sprintf("/proc/%d/status", pid)
	return usage{RSS: procBytes(status, "VmRSS"), PeakRSS: procBytes(status, "VmHWM"), CPU: time.Duration(user+system) * clockTick}
}

// procBytes reads a line such as "VmRSS: 1024 kB".
func procBytes(path, key string) int64 {
	GinkgoHelper()
	content, err := os.ReadFile(path)
	Expect(err).NotTo(HaveOccurred())
	match := regexp.MustCompile(`(?m)^` + key + `:\s*(\d+) kB$`).FindSubmatch(content)
	Expect(match).NotTo(BeNil(), "%s has no %s", path, key)
	return integer(string(match[1])) * kib
}

func integer(text string) int64 {
	GinkgoHelper()
	n, err := strconv.ParseInt(text, 10, 64)
	Expect(err).NotTo(HaveOccurred())
	return n
}
