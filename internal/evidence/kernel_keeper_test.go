package evidence

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
)

func TestAFileSystemsShutdownIsKeptWhateverItsAge(t *testing.T) {
	const kmsg = "/dev/kmsg"
	now := time.Date(2027, 1, 1, 0, 5, 0, 0, time.UTC)
	g, k := NewWithT(t), NewKernelLogKeeper(now)
	log := func(ago time.Duration, text string) census.Line {
		line := census.Line{Time: now.Add(-ago).UTC(), Text: text}
		k.Add(line)
		return line
	}
	log(5*time.Hour, "XFS (sdb): Log I/O Error Detected. Shutting down filesystem")
	log(4*time.Hour, "XFS (sdb): Ending clean mount")
	failure := log(3*time.Hour, "I/O error, dev sda, sector 8")
	abort := log(3*time.Hour, "Aborting journal on device sda1-8.")
	log(3*time.Hour, "EXT4-fs (sda1): Remounting filesystem read-only")
	log(2*time.Hour, "I/O error, dev sdc, sector 8")
	shutdown := log(time.Minute, "XFS (sdc): Log I/O Error Detected. Shutting down filesystem")
	g.Expect(k.Log(kmsg)).To(Equal(&census.Log{Source: kmsg, Lines: []census.Line{shutdown}, Earlier: []census.Line{failure, abort}}))

	for range census.MaxLines {
		log(time.Second, "eth0: up")
	}
	g.Expect(k.Log(kmsg).Earlier).To(Equal([]census.Line{failure, abort, shutdown}), "a flood of later lines")
}
